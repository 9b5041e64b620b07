#' Weights from your own measure of badness
#'
#' Chooses the harshness of a weight function by cross-validation, with the squared errors winsorized, and refits the
#' model under the weights that it gives.
#'
#' @param fit A fit from [rs_generalized_ridge()] or a function like it.
#' @param badness How suspect each fitted row is: at least 0, in any units.
#' @param weight_function A name or a function.
#' @inheritParams rs_cv_error
#' @return A list: `harshness`; `weights`; `error` and `unweighted_error`, from the cross-validation; and `fit`, whose
#'   own weights are the old ones times `weights`.
#' @examples
#' cars$dist[10] <- 9999
#' tuned <- rs_tune_harshness(rs_generalized_ridge(dist ~ speed, cars), abs(cars$dist - median(cars$dist)))
#' coef(tuned$fit)
#' @export
rs_tune_harshness <- function(fit, badness, weight_function = "rational", cv = 5, fraction = 0.25) {
  rows <- validation_rows(fit)
  found <- py_call(
    "tune_harshness", fit$estimator, rows$X, rows$y, as_data(badness, "badness"),
    weight_function = weight_function, sample_weight = rows$params$sample_weight,
    cv = as_folds(cv, nrow(rows$X)), fraction = fraction
  )
  weights <- as_result(found$weights)
  fit$weights <- if (is.null(fit[["weights"]])) weights else fit[["weights"]] * weights
  list(
    harshness = found[["function"]]$params$harshness, weights = weights, error = found$error,
    unweighted_error = found$unweighted_error, fit = with_state(fit, found$estimator)
  )
}
