#' Kernel ridge regression
#'
#' `rs_kernel_ridge()` fits a curve or surface, tuned on the rows that it finds clean. `rs_add_points()` and
#' `rs_remove_points()` return the fit with more or fewer rows, holding the tuning and the other rows' weights fixed.
#'
#' @inheritParams rs_ridge
#' @param x A formula; or a numeric matrix or data frame, without a column of ones. For `rs_add_points()`, the new rows.
#' @param kernel The name of one of scikit-learn's kernels, `"precomputed"`, or a function of two rows.
#' @param gamma The kernel's scale: `"auto"`, a number, or one for each column.
#' @param point_penalty A matrix with a row and a column for each row of the data, or its diagonal.
#' @param ... Further options of the Python estimator, such as `harshness`, `degree` and `n_components`.
#' @param fit An exact fit from `rs_kernel_ridge()`, made from a matrix or data frame and a response.
#' @param rows The positions of the rows to remove.
#' @return A fit like that of [rs_ridge()], without coefficients.
#' @examples
#' fit <- rs_kernel_ridge(cars["speed"], cars$dist)
#' predict(fit, data.frame(speed = c(10, 20)))
#' fit <- rs_add_points(fit, data.frame(speed = 15), 9999)
#' tail(weights(fit, "robustness"), 2)
#' nobs(rs_remove_points(fit, 51))
#' @export
rs_kernel_ridge <- function(x, y = NULL, data = NULL, subset, weights, na.action, ..., kernel = "rbf", gamma = "auto",
                            alpha = "auto", point_penalty = NULL) {
  if (is.numeric(gamma) && length(gamma) > 1L) gamma <- as_array(as.double(gamma))
  if (!is.null(point_penalty)) point_penalty <- as_array(as_doubles(point_penalty, "point_penalty"))
  estimator <- recipe(
    "StabilizedKernelRidge",
    kernel = kernel, gamma = gamma, alpha = alpha, point_penalty = point_penalty, ...
  )
  fit_estimator(estimator, x, y, data, match.call(), parent.frame(), "rs_kernel_ridge")
}

check_updatable <- function(fit) {
  if (!inherits(fit, "rs_kernel_ridge")) abort("fit must come from rs_kernel_ridge().")
  if (is.null(fit[["x"]])) abort("fit was made from a formula; to add or remove points, fit a matrix and a response.")
}

is_precomputed <- function(fit) identical(fit$estimator$kernel, "precomputed")

with_rows <- function(fit, x, state) {
  fit$x <- x
  fit$y <- as_result(state$fitted$y_fit_)
  precisions <- as_result(state$fitted$sample_weight_)
  if (!is.null(fit[["weights"]]) || any(precisions != 1)) fit$weights <- precisions
  with_state(fit, state)
}

#' @rdname rs_kernel_ridge
#' @export
rs_add_points <- function(fit, x, y, weights = NULL) {
  check_updatable(fit)
  old <- fit[["x"]]
  x <- if (is_precomputed(fit)) as_table(x, "x") else select_columns(x, match_columns(x, fit$features, ncol(old)))
  state <- py_method(revived(fit), "add_points", x, as_data(y, "y"), as_data(weights, "weights"))
  if (is_precomputed(fit)) old <- cbind(old, t(x[, seq_len(nrow(old)), drop = FALSE]))
  with_rows(fit, rbind(old, x), state)
}

#' @rdname rs_kernel_ridge
#' @export
rs_remove_points <- function(fit, rows) {
  check_updatable(fit)
  x <- fit[["x"]]
  if (!is.numeric(rows) || !all(rows %in% seq_len(nrow(x)))) abort("rows must be positions from 1 to ", nrow(x), ".")
  state <- py_method(revived(fit), "remove_points", as_positions(rows))
  stays <- !seq_len(nrow(x)) %in% rows
  with_rows(fit, x[stays, if (is_precomputed(fit)) stays else TRUE, drop = FALSE], state)
}

#' Regularization matrices for features and for points
#'
#' `rs_to_point_penalty()` and `rs_to_feature_penalty()` convert between a feature penalty `L` and the point penalty `O`
#' with `L %*% t(x) == t(x) %*% O`. `rs_removal_penalty()` finds the matrix nearest to a feature penalty under which all
#' rows give the ridge fit without one row. The results are seldom symmetric.
#'
#' @param x A numeric matrix, with a row for each observation.
#' @param y The response.
#' @param row The position of the row to remove.
#' @param penalty A square matrix, its diagonal, or a number.
#' @return A square matrix.
#' @examples
#' x <- rbind(c(1, 0), c(2, 1))
#' rs_to_feature_penalty(x, rs_to_point_penalty(x, c(2, 1)))
#' rs_removal_penalty(x, c(1, 50), 2)
#' @export
rs_to_point_penalty <- function(x, penalty) {
  py_call("to_point_penalty", as_table(x, "x"), as_square(penalty))
}

#' @rdname rs_to_point_penalty
#' @export
rs_to_feature_penalty <- function(x, penalty) {
  py_call("to_feature_penalty", as_table(x, "x"), as_square(penalty))
}

#' @rdname rs_to_point_penalty
#' @export
rs_removal_penalty <- function(x, y, row, penalty = 1) {
  x <- as_table(x, "x")
  if (!is.numeric(row) || !isTRUE(row %in% seq_len(nrow(x)))) abort("row must be one position from 1 to ", nrow(x), ".")
  py_call("removal_penalty", x, as_data(y, "y"), row - 1, as_square(penalty))
}

as_square <- function(penalty) {
  penalty <- as_doubles(penalty, "penalty")
  if (length(penalty) == 1L) penalty[[1L]] else as_array(penalty)
}
