test_that("the suite runs on the transport that was asked for", {
  expect_identical(rs_transport(), Sys.getenv("EXPECTED_TRANSPORT", "reticulate"))
})

test_that("Python's errors become classed conditions, and R counts from 1", {
  error <- expect_error(rs_mean(1:3, rule = "médian"), "Unknown rule 'médian'", class = "robuststat_value_error")
  expect_identical(conditionCall(error)[[1]], quote(rs_mean))
  expect_refusal(rs_ridge(cbind(1:9, c(1, Inf, 3:9)), 1:9), "in column 2, first at row 2 ")
  for (i in 1:2) expect_warning(rs_mean(NA, na.rm = TRUE), class = "robuststat_warning")
})

test_that("conditions from an R callback reach the caller unchanged", {
  failing <- function(values) stop(errorCondition("mine", class = "my_error"))
  expect_error(rs_mean(1:9, rule = failing), "mine", class = "my_error")
  expect_error(rs_check_weight_function(failing), class = "my_error")
  noisy <- function(values) {
    warning("careful")
    message("hello")
    c(0, rs_median(values))
  }
  expect_message(expect_warning(found <- rs_mean(1:3, rule = noisy), "careful"), "hello")
  expect_equal(found, 5 / 3)
  custom <- function(values) signalCondition(structure(list(message = ""), class = c("custom", "condition")))
  expect_identical(tryCatch(rs_mean(1:3, rule = custom), custom = function(condition) "caught"), "caught")
  expect_refusal(rs_mean(1:3, rule = function(values) "a"), "must hold numbers")
  expect_refusal(rs_mean(1:3, rule = function(values) rs_mean(1, rule = "inner")), "inner")
  expect_identical(rs_mean(1:3), 2)
})

test_that("no input is changed", {
  data <- dirty_data(5000)
  x <- as.matrix(data[1:2])
  before <- serialize(list(data, x), NULL)
  for (f in list(rs_mean, rs_median, rs_mad, rs_describe, rs_clean, rs_outliers)) {
    f(data$y)
    f(x, 2)
    f(data)
  }
  rs_lm(y ~ x, data, weights = w)
  rs_ridge(x, data$y, weights = data$w)
  rs_fit_many(x, data$y)
  expect_identical(serialize(list(data, x), NULL), before)
})

test_that("a long vector or matrix is not copied", {
  x <- runif(4e6)
  m <- matrix(x, 2000)
  rs_mean(x[1:5000])
  for (call in expression(rs_mean(x), rs_describe(x), rs_sd(m, 1))) {
    used <- gc(reset = TRUE)["Vcells", "max used"]
    eval(call)
    expect_lt(gc()["Vcells", "max used"] - used, length(x) / 4)
  }
})

test_that("calls work in forked children after the parent has used threads", {
  skip_on_os("windows")
  data <- dirty_data()
  x <- runif(1e6)
  work <- function(i) c(rs_mean(x), coef(rs_lm(y ~ x, data)), rs_mean(x, rule = function(values) c(0, 0.5)))
  expected <- work(0)
  expect_identical(parallel::mclapply(1:2, work, mc.cores = 2), list(expected, expected))
})

test_that("results survive the garbage collector", {
  expected <- rs_describe(c(1:9, 500), rule = function(values) c(0, 9))
  gctorture2(25)
  on.exit(gctorture2(0))
  found <- rs_describe(c(1:9, 500), rule = function(values) c(0, 9))
  gctorture2(0)
  expect_identical(found, expected)
})
