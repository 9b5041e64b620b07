# fits-1.rds was written in format version 1. Never write it again: add a file for each new version.
stored <- readRDS(test_path("fixtures", "fits-1.rds"))

test_that("fits stored in version 1 still answer", {
  expect_equal(predict(stored$lm, stored$new, interval = "prediction"), stored$expected$lm)
  expect_equal(predict(stored$ridge, stored$new), stored$expected$ridge)
  expect_equal(predict(stored$clipper, stored$new), stored$expected$clipper)
  expect_equal(confint(stored$many), stored$expected$many)
  expect_output(print(summary(stored$lm)), "Rows under half weight: 3")
})

test_that("a fit from a later release is refused", {
  for (fit in stored[c("lm", "ridge", "clipper")]) {
    fit$version <- 2L
    expect_refusal(predict(fit, stored$new), "format version 2.*upgrade")
  }
})
