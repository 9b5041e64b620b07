#' Robust linear models
#'
#' A replacement for [lm()] that gives what `lm()` would give on the clean rows. The fit is a plain list that
#' survives [saveRDS()]. It answers [coef()], [vcov()], [confint()], [fitted()], [residuals()], [weights()], [nobs()],
#' [sigma()], [hatvalues()], [formula()], [model.frame()], [model.matrix()], [update()],
#' [predict()][predict.rs_lm], [summary()][summary.rs_lm], [plot()][plot.rs_lm] and [tidy()][tidy.rs_lm].
#'
#' @param formula,data,subset,na.action,contrasts,offset As in [lm()].
#' @param weights Relative precisions, looked up in `data` first.
#' @param alpha The strength of a ridge penalty, or `"auto"`. A penalised fit has no standard errors.
#' @param harshness How quickly bad rows lose weight: `"auto"` or a number. 0 gives least squares.
#' @param weight_function See [rs_weight_function()].
#' @param cov_type `"classical"`, `"HC3"` or `"cluster"`.
#' @param groups The cluster of each row, looked up in `data` first, for `cov_type = "cluster"`.
#' @param ... Further options of the Python function: `max_iter` and `workers`.
#' @param object A fit.
#' @param type `"prior"` for your own weights, or `"robustness"` for those that the fit gave.
#' @param below List the rows whose robustness weight is under this.
#' @return `rs_lm()` returns a list of class `rs_lm`. `rs_downweighted()` returns a data frame, the lightest row first;
#'   its row names are those of the data, and `row` is the position in `model.frame(object)`.
#' @examples
#' fit <- rs_lm(stack.loss ~ ., stackloss)
#' fit
#' confint(fit)
#' round(weights(fit, "robustness"), 2)
#' rs_downweighted(fit)
#' update(fit, . ~ . - Acid.Conc.)
#' @export
rs_lm <- function(formula, data = NULL, subset, weights, na.action, contrasts = NULL, offset, ..., alpha = 0,
                  harshness = "auto", weight_function = "rational", cov_type = "classical", groups) {
  call <- match.call()
  frame <- model_frame(call, formula, data, parent.frame(), "groups")
  design <- formula_design(frame, contrasts)
  clusters <- if (!is.null(frame[["(groups)"]])) group_codes(frame[["(groups)"]], nrow(frame), "groups")$codes
  state <- py_call(
    "lm_fit", design$x, as_data(design$y),
    names = as.list(colnames(design$x)), weights = as_data(design$kept$weights), groups = as_data(clusters),
    alpha = alpha, harshness = harshness, weight_function = weight_function, cov_type = cov_type, ...
  )
  found <- state$fitted
  by_row <- function(values) setNames(as_result(values), rownames(design$x))
  results <- list(
    coefficients = setNames(as_result(found$params), colnames(design$x)),
    fitted.values = plus_offset(by_row(found$fitted), design$kept$offset), residuals = by_row(found$resid),
    robustness_weights = by_row(found$robustness_weights), scale = found$scale, df.residual = found$df_resid,
    converged = found$converged, call = call, state = state
  )
  new_fit(c(results, design$kept), "rs_lm")
}

#' @rdname rs_lm
#' @export
weights.rs_lm <- function(object, type = c("prior", "robustness"), ...) model_weights(object, match.arg(type))

#' @rdname rs_lm
#' @export
rs_downweighted <- function(object, below = 0.5) {
  if (!inherits(object, "rs_lm")) abort("object must be a fit from rs_lm().")
  columns <- lapply(py_method(revived(object), "downweighted", below = below), as_result)
  columns$row <- columns$row + 1L
  columns$reason <- as.character(columns$reason)
  columns$fitted <- unname(object$fitted.values[columns$row])
  new_frame(columns, names(object$residuals)[columns$row])
}

#' @export
print.rs_lm <- function(x, digits = max(3L, getOption("digits") - 3L), ...) print_coefficients(x, digits)

#' @export
nobs.rs_lm <- function(object, ...) object$state$fitted$nobs

#' @export
sigma.rs_lm <- function(object, ...) object$scale

#' @export
formula.rs_lm <- function(x, ...) formula(x$terms)

#' @export
model.frame.rs_lm <- function(formula, ...) formula$model

#' @export
model.matrix.rs_lm <- function(object, ...) new_design(object)$x

#' @export
hatvalues.rs_lm <- function(model, ...) {
  naresid(model$na.action, setNames(c(model$state$fitted$leverage), names(model$residuals)))
}

#' @export
vcov.rs_lm <- function(object, complete = TRUE, ...) {
  result <- as_result(py_method(revived(object), "cov_params"))
  dimnames(result) <- rep(list(names(object$coefficients)), 2L)
  kept <- complete | !is.na(object$coefficients)
  result[kept, kept, drop = FALSE]
}

#' @export
confint.rs_lm <- function(object, parm, level = 0.95, ...) {
  result <- as_result(py_method(revived(object), "conf_int", alpha = 1 - check_level(level)))
  ends <- format(100 * c(1 - level, 1 + level) / 2, trim = TRUE, scientific = FALSE, digits = 3)
  dimnames(result) <- list(names(object$coefficients), paste(ends, "%"))
  if (missing(parm)) {
    return(result)
  }
  if (is.character(parm) && !all(parm %in% rownames(result))) {
    abort("parm names no coefficient: ", toString(setdiff(parm, rownames(result))), ".")
  }
  result[parm, , drop = FALSE]
}

#' Predict from a robust linear model
#'
#' @param object A fit from [rs_lm()].
#' @param newdata A data frame. By default, the fitted rows. A factor level that the fit has not seen is an error.
#' @param se.fit Return standard errors too?
#' @param interval `"confidence"` for the mean response, or `"prediction"` for a new row that is no outlier.
#' @param level The intervals' coverage.
#' @param na.action What to do with missing values in `newdata`. By default they give `NA`.
#' @param weights The precisions of the rows, for prediction intervals: numbers, or a one-sided formula.
#' @param type Only `"response"`.
#' @param ... Ignored.
#' @return As from [predict.lm()].
#' @examples
#' fit <- rs_lm(dist ~ speed, cars)
#' predict(fit, data.frame(speed = c(10, 20)), interval = "prediction")
#' @export
predict.rs_lm <- function(object, newdata = NULL, se.fit = FALSE, interval = c("none", "confidence", "prediction"),
                          level = 0.95, na.action = na.pass, weights = NULL, type = "response", ...) {
  interval <- match.arg(interval)
  if (!identical(type, "response")) abort('type must be "response".')
  model <- revived(object)
  design <- new_design(object, newdata, na.action)
  if (inherits(weights, "formula")) {
    weights <- eval(weights[[2L]], if (is.null(newdata)) object$model else newdata, environment(weights))
  }
  if (is.null(weights) && is.null(newdata)) weights <- object[["weights"]]
  if (length(weights) == 1L) weights <- rep(weights, nrow(design$x))
  fit <- py_method(
    model, "predict", design$x, if (interval != "none") interval,
    alpha = 1 - check_level(level), weights = as_data(weights, "weights")
  )
  fit <- plus_offset(as_result(fit), design$offset)
  labels <- rownames(design$x)
  if (is.matrix(fit)) dimnames(fit) <- list(labels, c("fit", "lwr", "upr")) else names(fit) <- labels
  fit <- napredict(design$na.action, fit)
  if (!check_flag(se.fit, "se.fit")) {
    return(fit)
  }
  errors <- setNames(as_result(py_call("r.prediction_errors", model, design$x)), labels)
  list(fit = fit, se.fit = napredict(design$na.action, errors), df = object$df.residual, residual.scale = object$scale)
}
