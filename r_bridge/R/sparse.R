#' Sparse regression
#'
#' `rs_elastic_net()` gives about what the lasso, or its elastic-net, group, graph or fused form, would give on
#' the clean rows. `rs_path()` refits it at many strengths. `rs_subset()` is least squares on the features that a
#' criterion prefers.
#'
#' @inheritParams rs_ridge
#' @param alpha The strength of the penalty, or `"auto"`. It is what glmnet calls `lambda`. `"auto"` may
#'   standardise columns of unlike spread, and the fit's `standardized` tells. A strength that you give applies to the
#'   coefficients themselves, unless `standardize = TRUE`.
#' @param l1_ratio 1 for the lasso, 0 for ridge. It is what glmnet calls `alpha`.
#' @param groups A label for each column of the model matrix but the intercept. A group enters or leaves whole.
#' @param edges A matrix of two columns, with a row for each pair of linked columns of the model matrix, counted
#'   without the intercept. A column enters together with a neighbour.
#' @param fusion From 0 to 1: the share of the penalty that falls on differences of neighbouring coefficients.
#' @param criterion `"aic"`, `"bic"`, `"ric"` (2 log of the number of features), `"auto"` (the largest of the three), or
#'   the cost of a feature in noise variances.
#' @param fit A fit from `rs_elastic_net()`, of one response.
#' @param alphas The strengths, or `NULL` for 100 of them.
#' @param ... Further options of the Python estimator, such as `harshness`; `budget`, `standardize` and `cv` for
#'   `rs_elastic_net()`; and `search`, `max_features` and `noise` for `rs_subset()`.
#' @return A fit like that of [rs_ridge()]. `rs_path()` returns a list of `alphas`; `coefficients`, a matrix with a
#'   row for each; and `standardized`.
#' @examples
#' fit <- rs_elastic_net(mpg ~ ., mtcars, standardize = TRUE)
#' coef(fit)
#' rs_path(fit, c(3, 1, 0.3))$coefficients
#' coef(rs_elastic_net(mpg ~ ., mtcars, budget = 2))
#' coef(rs_subset(mpg ~ ., mtcars, criterion = "bic"))
#' @export
rs_elastic_net <- function(x, y = NULL, data = NULL, subset, weights, na.action, ..., alpha = "auto", l1_ratio = 1,
                           groups = NULL, edges = NULL, fusion = 0) {
  if (anyNA(groups)) abort("groups must not hold NA.")
  if (!is.null(groups)) groups <- as_array(match(groups, unique(groups)))
  if (!is.null(edges)) edges <- as_edges(edges)
  estimator <- recipe(
    "StabilizedElasticNet",
    alpha = alpha, l1_ratio = l1_ratio, groups = groups, edges = edges, fusion = fusion, ...
  )
  fit_estimator(estimator, x, y, data, match.call(), parent.frame(), "rs_elastic_net")
}

#' @rdname rs_elastic_net
#' @export
rs_path <- function(fit, alphas = NULL) {
  if (!inherits(fit, "rs_elastic_net")) abort("fit must come from rs_elastic_net().")
  rows <- training_rows(check_fit(fit))
  rows$params$alphas <- as_data(alphas, "alphas")
  path <- do.call(py_method, c(list(fit$estimator, "path", X = rows$X, y = rows$y), rows$params))
  table <- cbind(if (!isFALSE(fit$estimator$fit_intercept)) as_result(path$intercepts), path$coefs)
  dimnames(table) <- list(NULL, names(fit$coefficients))
  list(alphas = as_result(path$alphas), coefficients = table, standardized = path$standardized)
}

#' @rdname rs_elastic_net
#' @export
rs_subset <- function(x, y = NULL, data = NULL, subset, weights, na.action, ..., criterion = "auto") {
  estimator <- recipe("SubsetSelection", criterion = criterion, ...)
  fit_estimator(estimator, x, y, data, match.call(), parent.frame(), "rs_subset")
}

#' Structural risk minimization
#'
#' Adds a price for complexity to the training errors of nested models. The model with the least sum wins.
#'
#' @param risks,complexities Each model's mean training loss, and its complexity, such as a tree's number of leaves.
#' @param n The number of training rows.
#' @param alpha The strength of the penalty.
#' @param penalty `"linear"` for the complexity itself, `"sqrt"` for `sqrt(complexity / n)`, or a function of `n` and
#'   the complexities.
#' @return A number for each model.
#' @examples
#' fits <- lapply(1:6, function(degree) lm(dist ~ poly(speed, degree), cars))
#' risks <- sapply(fits, function(fit) mean(residuals(fit)^2))
#' which.min(rs_structural_risk(risks, 1:6, nrow(cars), alpha = 5))
#' @export
rs_structural_risk <- function(risks, complexities, n, alpha, penalty = "linear") {
  values <- py_call(
    "structural_risk", as_data(risks, "risks"), as_data(complexities, "complexities"), n,
    alpha = alpha, penalty = penalty
  )
  setNames(as_result(values), names(risks))
}
