test_that("rs_kernel_ridge follows a curve past an outlier", {
  data <- data.frame(x = seq(0, 6, length.out = 60))
  data$y <- replace(sin(data$x), 20, 500)
  fit <- rs_kernel_ridge(y ~ x, data)
  expect_equal(unname(predict(fit, data.frame(x = pi / 2))), 1, tolerance = 1e-3)
  expect_equal(unname(which(weights(fit, "robustness") < 0.1)), 20)
  expect_error(rs_remove_points(fit, 1), "formula")
})

test_that("rs_add_points and rs_remove_points equal a refit", {
  fit <- rs_kernel_ridge(cars["speed"], cars$dist)
  fit <- rs_remove_points(rs_add_points(fit, data.frame(speed = c(15, 16)), c(40, 9999)), 1:3)
  expect_equal(nobs(fit), 49)
  expect_lt(weights(fit, "robustness")[49], 1e-6)
  refit <- rs_kernel_ridge(
    fit$x, fit$y,
    weights = weights(fit, "robustness"), gamma = fit$gamma, alpha = fit$alpha, harshness = 0
  )
  expect_equal(fitted(fit), fitted(refit))
  expect_error(rs_remove_points(fit, 50), "rows")
})

test_that("precomputed kernels and R functions agree with a named kernel", {
  x <- cbind(seq(0, 3, length.out = 12))
  y <- sin(x[, 1])
  gram <- unname(exp(-as.matrix(dist(x))^2))
  named <- rs_kernel_ridge(x, y, gamma = 1, alpha = 0.1, harshness = 0)
  given <- rs_kernel_ridge(gram[1:11, 1:11], y[1:11], kernel = "precomputed", alpha = 0.1, harshness = 0)
  expect_equal(fitted(rs_add_points(given, gram[12, , drop = FALSE], y[12])), fitted(named))
  own <- rs_kernel_ridge(x, y, kernel = function(a, b) exp(-sum((a - b)^2)), alpha = 0.1, harshness = 0)
  expect_equal(fitted(own), fitted(named))
})

test_that("penalties convert, and remove a row", {
  x <- rbind(c(1, 0), c(2, 1))
  expect_equal(rs_to_point_penalty(x, c(2, 1)), rbind(c(2, 2), c(0, 1)))
  expect_equal(rs_to_feature_penalty(x, rbind(c(2, 2), c(0, 1))), diag(c(2, 1)))
  expect_equal(drop(solve(crossprod(x) + rs_removal_penalty(x, c(1, 50), 2), crossprod(x, c(1, 50)))), c(0.5, 0))
})
