#' Ridge regression
#'
#' `rs_ridge()` gives what ridge regression would give on the clean rows, with no tuning. `rs_generalized_ridge()` has
#' the same penalties and priors, and no protection from outliers.
#'
#' @param x A formula; or a numeric matrix or data frame, without a column of ones.
#' @param y The response: a vector, or a matrix of several. After a formula, the data.
#' @param data,subset,na.action With a formula, as in [lm()].
#' @param weights Relative precisions, one for each row.
#' @param alpha The strength of the penalty, or `"auto"`.
#' @param penalty See [rs_penalty()].
#' @param prior The slopes to shrink towards.
#' @param ... Further options of the Python estimator: `fit_intercept`, `standardize`, `random_state`, `workers`, and
#'   `cv`, the number of folds or a fold's label for each row. `rs_ridge()` also takes `safeguards`, `max_iter` and
#'   `tol`.
#' @param object A fit.
#' @param newdata New rows. Named columns are matched by name, and a row with `NA` gives `NA`.
#' @inheritParams rs_lm
#' @return A plain list that answers [coef()], [fitted()], [residuals()], [weights()], [nobs()] and [update()]. It holds
#'   each attribute of the Python estimator without its final underscore, such as `alpha` and `robustness_weights`.
#' @examples
#' fit <- rs_ridge(mpg ~ ., mtcars)
#' fit
#' predict(fit, mtcars[1:3, ])
#' coef(rs_generalized_ridge(mtcars[c("wt", "hp")], mtcars$mpg, alpha = 5, penalty = c(0, 1)))
#' @export
rs_ridge <- function(x, y = NULL, data = NULL, subset, weights, na.action, ..., alpha = "auto", harshness = "auto",
                     weight_function = "rational", penalty = "ridge", prior = NULL) {
  estimator <- recipe(
    "StabilizedRidge",
    alpha = alpha, harshness = harshness, weight_function = weight_function, penalty = as_penalty(penalty),
    prior = prior, ...
  )
  fit_estimator(estimator, x, y, data, match.call(), parent.frame(), "rs_ridge")
}

#' @rdname rs_ridge
#' @export
rs_generalized_ridge <- function(x, y = NULL, data = NULL, subset, weights, na.action, ..., alpha = "auto",
                                 penalty = "ridge", prior = NULL) {
  estimator <- recipe("GeneralizedRidge", alpha = alpha, penalty = as_penalty(penalty), prior = prior, ...)
  fit_estimator(estimator, x, y, data, match.call(), parent.frame(), "rs_ridge")
}
