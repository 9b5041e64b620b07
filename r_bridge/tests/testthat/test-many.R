samples <- function() {
  set.seed(1)
  data.frame(group = rep(c("a", "b"), 12), batch = gl(3, 8), age = rnorm(24), w = runif(24, 1, 2), y = rnorm(24))
}

test_that("a formula gives each response what rs_lm gives it", {
  data <- samples()
  data$age[[2]] <- NA
  genes <- matrix(rnorm(72), 3, dimnames = list(c("p", "q", "r"), NULL))
  genes[1, 5] <- NA
  genes[2, 7] <- 500
  for (right in c("group + batch + age", "0 + group + offset(age)", "1")) {
    fits <- rs_fit_many(as.formula(paste("t(genes) ~", right)), data, weights = w)
    for (gene in rownames(genes)) {
      one <- rs_lm(as.formula(paste("genes[gene, ] ~", right)), data, weights = w)
      expect_equal(setNames(coef(fits)[gene, ], colnames(coef(fits))), coef(one), tolerance = 1e-6)
    }
  }
})

test_that("a formula's groups are a column, or its name", {
  data <- samples()
  expected <- unname(coef(rs_fit_many(data["age"], data$y, by = data$group)))
  expect_equal(unname(coef(rs_fit_many(y ~ age, data = data, by = group))), expected)
  expect_equal(unname(coef(rs_fit_many(y ~ age, data, by = "group"))), expected)
})

test_that("the usual slips with a matrix of genes are named", {
  data <- samples()
  genes <- matrix(rnorm(72), 3, dimnames = list(NULL, paste0("s", 1:24)))
  age <- setNames(data$age, colnames(genes))
  expect_error(rs_fit_many(age, genes), "pass t(y)", fixed = TRUE)
  expect_error(rs_fit_many(data, t(genes)), "use a formula")
  expect_error(rs_fit_many(age), "y is missing")
  expect_error(rs_fit_many(~age, data), "no response")
  expect_warning(rs_fit_many(rev(age), t(genes)), "different orders", class = "robuststat_warning")
  expect_silent(rs_fit_many(age, t(genes)))
  genes[1, ] <- NA
  expect_error(rs_lm(t(genes) ~ group, data), "use rs_fit_many")
})
