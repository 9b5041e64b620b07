# What every counterpart of a Python estimator shares. It needs only fit(), predict() and to_state().

# Fit the estimator that a recipe makes, to a formula and data or to a matrix and a response.
# `call` is the caller's match.call(), for subset, weights and na.action.
fit_estimator <- function(estimator, x, y, data, call, env, class) {
  if (inherits(x, "formula")) {
    if (is.null(data) && !is.null(y)) names(call)[names(call) == "y"] <- "data"
    frame <- model_frame(call, x, if (is.null(data)) y else data, env)
    kept <- formula_design(frame)$kept
    if (!attr(kept$terms, "intercept")) estimator$fit_intercept <- FALSE
  } else {
    kept <- table_design(x, y, data, call, env)
  }
  fit <- new_fit(c(list(call = call, estimator = estimator), kept), c(class, "rs_estimator"))
  rows <- training_rows(fit)
  if (length(estimator$cv) > 1L) fit$estimator$cv <- as_folds(estimator$cv, nrow(rows$X))
  with_state(fit, do.call(py_method, c(list(fit$estimator, "fit", X = rows$X, y = rows$y), rows$params)))
}

table_design <- function(x, y, data, call, env) {
  if (!is.null(data) || !is.null(call$subset) || !is.null(call$na.action)) {
    abort("data, subset and na.action need a formula as x.")
  }
  if (is.null(y)) abort("y is missing; give a response, or a formula as x.")
  y <- if (is.data.frame(y)) as_table(y, "y") else as_doubles(y, "y")
  list(x = as_table(x, "x"), y = y, weights = eval(call$weights, env))
}

without_intercept <- function(x) x[, attr(x, "assign") != 0L, drop = FALSE]

training_rows <- function(fit) {
  x <- fit[["x"]]
  y <- fit[["y"]]
  if (is.null(x)) {
    design <- formula_design(fit$model, fit$contrasts)
    x <- without_intercept(design$x)
    y <- design$y
  }
  params <- setNames(list(), character())
  params$sample_weight <- as_data(fit[["weights"]], "weights")
  list(X = x, y = as_array(y), params = params, responses = colnames(y))
}

# A fold's label for each row, as Python's list of splits.
as_folds <- function(cv, rows) {
  if (length(cv) <= 1L || is.list(cv)) {
    return(cv)
  }
  codes <- group_codes(cv, rows, "cv")$codes
  if (max(codes) < 2L) abort("cv must label at least two folds.")
  lapply(seq_len(max(codes)), function(k) list(as_positions(which(codes != k)), as_positions(which(codes == k))))
}

# Store the state, and each fitted attribute under its Python name without the final underscore.
with_state <- function(fit, state) {
  rows <- training_rows(fit)
  found <- lapply(state$fitted, as_result)
  names(found) <- sub("_$", "", names(found))
  fit[setdiff(names(found), c("coef", "intercept"))] <- found[setdiff(names(found), c("coef", "intercept"))]
  fit$state <- state
  fit$features <- colnames(rows$X)
  if (!is.null(found[["coef"]])) fit$coefficients <- linear_coefficients(found, fit, rows)
  predicted <- predict_rows(fit, rows$X)
  fit$fitted.values <- plus_offset(predicted, fit[["offset"]])
  fit$residuals <- -predicted + drop_1d(rows$y)
  if (!is.null(fit$robustness_weights)) attributes(fit$robustness_weights) <- attributes(predicted)
  fit
}

linear_coefficients <- function(found, fit, rows) {
  labels <- if (is.null(fit$features)) paste0("x", seq_len(ncol(rows$X))) else fit$features
  table <- rbind(found$intercept, if (is.matrix(found$coef)) t(found$coef) else cbind(found$coef))
  dimnames(table) <- list(c("(Intercept)", labels), rows$responses)
  if (isFALSE(fit$estimator$fit_intercept)) table <- table[-1L, , drop = FALSE]
  if (is.matrix(found$coef)) table else setNames(table[, 1L], rownames(table))
}

predict_rows <- function(fit, x) {
  complete <- if (anyNA(x)) complete.cases(x) else rep(TRUE, nrow(x))
  result <- matrix(NA_real_, nrow(x), max(1L, ncol(fit[["y"]])))
  dimnames(result) <- list(rownames(x), colnames(fit[["y"]]))
  if (any(complete)) {
    result[complete, ] <- py_method(revived(fit), "predict", if (all(complete)) x else x[complete, , drop = FALSE])
  }
  if (is.matrix(fit[["y"]])) result else setNames(result[, 1L], rownames(x))
}

#' @rdname rs_ridge
#' @export
predict.rs_estimator <- function(object, newdata = NULL, ...) {
  check_fit(object)
  if (...length()) abort("predict() takes only newdata here; for standard errors and intervals, use rs_lm().")
  if (is.null(newdata)) {
    return(fitted(object))
  }
  if (is.null(object[["terms"]])) {
    columns <- match_columns(newdata, object$features, ncol(object[["x"]]))
    return(predict_rows(object, select_columns(newdata, columns)))
  }
  design <- new_design(object, newdata)
  plus_offset(predict_rows(object, without_intercept(design$x)), design$offset)
}

#' @export
print.rs_estimator <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  print_coefficients(x, digits)
  for (name in intersect(c("alpha", "harshness", "scale"), names(x))) {
    cat(name, ": ", toString(signif(x[[name]], digits)), "\n", sep = "")
  }
  invisible(x)
}

#' @export
weights.rs_estimator <- function(object, type = c("prior", "robustness"), ...) model_weights(object, match.arg(type))

#' @export
nobs.rs_estimator <- function(object, ...) {
  if (is.null(object[["weights"]])) NROW(object$residuals) else sum(object[["weights"]] > 0)
}

#' @export
formula.rs_estimator <- function(x, ...) {
  if (is.null(x[["terms"]])) abort("This fit was made from a matrix, so it has no formula.")
  formula(x$terms)
}

#' @export
update.rs_estimator <- function(object, formula, ..., evaluate = TRUE) {
  call <- object$call
  if (!missing(formula)) call$x <- update(stats::formula(object), formula)
  changes <- match.call(expand.dots = FALSE)$...
  for (name in names(changes)) call[name] <- list(changes[[name]])
  if (evaluate) eval(call, parent.frame()) else call
}

#' Cross-validation that outliers cannot swamp
#'
#' The squared errors of all folds are pooled and winsorized. `rs_cv_error()` refits a model on each fold.
#' `rs_search_cv()` does so for each combination of options, and refits the best on all rows.
#'
#' @param fit A fit from [rs_ridge()] or a function like it.
#' @param grid A named list with a vector, or a list, of values for each option.
#' @param cv The number of folds, which are consecutive rows; or a fold's label for each fitted row.
#' @param fraction The share of each tail to winsorize. It should exceed the share of outliers.
#' @return `rs_cv_error()` returns a number. `rs_search_cv()` returns a fit, whose `search` is a data frame of the
#'   candidates and their errors.
#' @examples
#' fit <- rs_ridge(mpg ~ wt + hp + disp, mtcars, alpha = 1)
#' rs_cv_error(fit, cv = rep(1:4, 8))
#' rs_search_cv(fit, list(alpha = c(0.1, 10, 1000)))$search
#' @export
rs_cv_error <- function(fit, cv = 5, fraction = 0.05) {
  cross_validate("stabilized_cv_error", fit, cv, fraction = fraction)
}

#' @rdname rs_cv_error
#' @export
rs_search_cv <- function(fit, grid, cv = 5, fraction = 0.05) {
  if (!is.list(grid) || is.null(names(grid)) || !all(lengths(grid) > 0L)) {
    abort("grid must be a named list with some values for each option.")
  }
  table <- expand.grid(grid, KEEP.OUT.ATTRS = FALSE, stringsAsFactors = FALSE)
  candidates <- lapply(seq_len(nrow(table)), function(i) lapply(table, `[[`, i))
  found <- cross_validate("r.search", fit, cv, candidates = candidates, fraction = fraction)
  best <- candidates[[found$best + 1L]]
  fit$estimator[names(best)] <- best
  fit$call[names(best)] <- best
  table$error <- as_result(found$errors)
  fit$search <- table
  with_state(fit, found$state)
}

validation_rows <- function(fit) {
  if (!inherits(fit, "rs_estimator")) abort("fit must come from rs_ridge() or a function like it.")
  if (is.list(fit$estimator$cv)) abort("fit was tuned on fixed folds, which its parts lack; give it a number as cv.")
  training_rows(check_fit(fit))
}

cross_validate <- function(.name, .fit, .cv, ...) {
  rows <- validation_rows(.fit)
  py_call(.name, .fit$estimator, X = rows$X, y = rows$y, cv = as_folds(.cv, nrow(rows$X)), params = rows$params, ...)
}
