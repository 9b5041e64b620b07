data <- dirty_data()
x <- as.matrix(data[c("x", "exposure")])

test_that("a formula and a matrix give one fit", {
  fit <- rs_ridge(y ~ x + exposure, data, weights = w)
  table <- rs_ridge(x, data$y, weights = data$w)
  expect_equal(coef(fit), coef(table))
  expect_equal(unname(predict(fit, data)), unname(predict(table, data[6:1])))
  expect_equal(unname(fitted(fit) + residuals(fit)), data$y)
  expect_lt(max(weights(fit, "robustness")[1:3]), 0.01)
  expect_identical(unname(is.na(predict(table, rbind(c(1, NA), 1)))), c(TRUE, FALSE))
  expect_named(coef(update(fit, . ~ . - exposure, alpha = 1)), c("(Intercept)", "x"))
  expect_output(print(fit), "harshness")
  expect_refusal(predict(table, 1:3), "1 columns, but the fit had 2")
})

test_that("with no penalty generalized ridge is lm()", {
  data$x[4] <- NA
  for (model in c(y ~ x + g + offset(exposure), y ~ 0 + g)) {
    fit <- rs_generalized_ridge(model, data, subset = z > 1.1, na.action = na.exclude, alpha = 0)
    plain <- lm(model, data, subset = z > 1.1, na.action = na.exclude)
    for (method in c(coef, fitted, residuals, nobs)) expect_equal(method(fit), method(plain))
    expect_equal(predict(fit, data), predict(plain, data))
  }
  both <- cbind(y = data$y, z = data$z)
  expect_equal(unname(coef(rs_generalized_ridge(x, both, alpha = 0))), unname(coef(lm(both ~ x))))
})

test_that("a weight function in R equals the compiled one", {
  huber <- function(z, k = 1.345) pmin(1, k / z)
  fit <- function(v) coef(rs_lm(y ~ x, data, weight_function = v))
  for (again in 1:2) rs_register_weight_function("r_huber", huber)
  expect_true("r_huber" %in% rs_weight_functions())
  expect_equal(fit(huber), fit("huber"), tolerance = 1e-6)
  expect_identical(fit("r_huber"), fit(huber))
  expect_identical(fit(rs_weight_function("huber")), fit("huber"))
  expect_equal(rs_weight_function("r_huber", k = 2)(c(a = 1, b = 4)), c(a = 1, b = 0.5))
  expect_equal(rs_weight_through_points(c(20, 0.9), c(60, 0.1))(c(20, 60)), c(0.9, 0.1))
  expect_identical(rs_check_weight_function(function(z) exp(-z))$property, "uniformity")
  expect_refusal(rs_register_weight_function("huber", huber), "already registered")
  expect_refusal(fit("hubber"), "Unknown weight_function")
})

test_that("a penalty may be a vector, a function or a name, with positions from 1", {
  fit <- function(penalty) coef(rs_generalized_ridge(x, data$y, alpha = 50, penalty = penalty))
  mine <- function(x, y, weights) seq_len(ncol(x))
  rs_register_penalty("r_rising", mine)
  expect_equal(fit(mine), fit(1:2))
  expect_equal(fit("r_rising"), fit(diag(1:2)))
  expect_equal(fit(rs_penalty("graph", edges = cbind(1, 2))), fit("differences"))
  expect_identical(rs_check_penalty(rbind(1:2, 2:1))$property, "semi-definiteness")
  earlier <- rs_prior(rbind(c(1, 10), c(1.2, 30), c(0.8, 20)))
  pulled <- do.call(rs_generalized_ridge, c(list(x, data$y, alpha = 1e12), earlier))
  expect_equal(unname(coef(pulled)[-1]), c(1, 20), tolerance = 1e-4)
})

test_that("cross-validation ignores the bad rows", {
  fit <- rs_ridge(y ~ x + g + exposure, data, alpha = 1e4)
  folds <- rep(c("a", "b", "c", "d", "e"), 18)
  best <- rs_search_cv(fit, list(alpha = c(1e4, 0.01)), cv = folds)
  expect_identical(best$alpha, 0.01)
  expect_equal(best$search$error[[1]], rs_cv_error(fit, cv = folds))
  expect_lt(rs_cv_error(best), 0.05)
  expect_equal(coef(best), coef(update(best)))
  expect_equal(coef(update(fit, alpha = "auto", cv = folds)), coef(best), tolerance = 0.05)
})

test_that("weights are tuned by an outside reference", {
  set.seed(1)
  truth <- rnorm(300)
  shake <- rexp(300)
  tuned <- rs_tune_weights(shake, truth + shake^2 * rnorm(300), truth, grid = list(p = 3))
  expect_gt(tuned$correlation, tuned$unweighted_correlation + 0.3)
  expect_equal(do.call(rs_weight_function, c("exponential", tuned$params))(shake), tuned$weights)
})
