#' Impatient Learning
#'
#' Descent on all folds at once, which stops when the held-out rows stop gaining. It gives about what tuned ridge
#' regression gives, and sooner when there are many columns.
#'
#' @param y The response, a vector; for the classifier, a factor or any other labels. After a formula, the data.
#' @param loss `"squared"` or `"huber"`; for the classifier `"logistic"`, `"hinge"` or `"squared"`. Or a function of
#'   the labels and the scores that returns `rbind(losses, derivatives)`.
#' @param kernel The name of one of scikit-learn's kernels, such as `"rbf"`. By default the model is linear.
#' @param lower,upper Bounds on the slopes: a number, or one for each column.
#' @param ... Further options of the Python estimator, such as `prior`, `subsample`, `cv`, `tol` and
#'   `constraints = list(A, lower, upper)`. `rs_impatient()` also takes `harshness` and `error_rule`.
#' @param type `"class"` for a factor, `"prob"` for each class's probability, or `"link"` for the scores.
#' @inheritParams rs_ridge
#' @return `rs_impatient()` returns a fit like that of [rs_ridge()]. The classifier answers [predict()], [coef()] and
#'   [fitted()].
#' @examples
#' coef(rs_impatient(mpg ~ wt + hp + qsec, mtcars, upper = 0))
#' fit <- rs_impatient_classifier(Species ~ ., iris)
#' predict(fit, iris[c(1, 51, 101), ], type = "prob")
#' @export
rs_impatient <- function(x, y = NULL, data = NULL, subset, weights, na.action, ..., loss = "squared", kernel = NULL,
                         lower = NULL, upper = NULL) {
  estimator <- recipe("ImpatientRegressor", loss = loss, kernel = kernel, bounds = as_bounds(lower, upper), ...)
  fit_estimator(estimator, x, y, data, match.call(), parent.frame(), "rs_impatient")
}

as_bounds <- function(lower, upper) if (!is.null(lower) || !is.null(upper)) list(lower, upper)

#' @rdname rs_impatient
#' @export
rs_impatient_classifier <- function(x, y = NULL, data = NULL, subset, weights, na.action, ..., loss = "logistic",
                                    kernel = NULL, lower = NULL, upper = NULL) {
  estimator <- recipe("ImpatientClassifier", loss = loss, kernel = kernel, bounds = as_bounds(lower, upper), ...)
  call <- match.call()
  if (inherits(x, "formula")) {
    if (is.null(data) && !is.null(y)) names(call)[names(call) == "y"] <- "data"
    frame <- model_frame(call, x, if (is.null(data)) y else data, parent.frame())
    labels <- as_classes(frame[[1L]])
    frame[[1L]] <- as.double(labels)
    kept <- formula_design(frame)$kept
    if (!is.null(kept[["offset"]])) abort("A classifier takes no offset.")
    if (!attr(kept$terms, "intercept")) estimator$fit_intercept <- FALSE
  } else {
    labels <- as_classes(y)
    kept <- table_design(x, as.double(labels), data, call, parent.frame())
  }
  fit <- new_fit(c(list(call = call, levels = levels(labels)), kept), "rs_classifier")
  rows <- training_rows(fit)
  if (length(estimator$cv) > 1L) estimator$cv <- as_folds(estimator$cv, nrow(rows$X))
  fit$estimator <- estimator
  fit$state <- do.call(py_method, c(list(estimator, "fit", X = rows$X, y = rows$y), rows$params))
  found <- fit$state$fitted
  fit$features <- colnames(rows$X)
  fit$robustness_weights <- as_result(found$robustness_weights_)
  fit$converged <- found$converged_
  if (!is.null(found[["coef_"]])) {
    rows$responses <- scored_levels(fit)
    fit$coefficients <- linear_coefficients(list(coef = found$coef_, intercept = c(found$intercept_)), fit, rows)
  }
  fit$fitted.values <- classify_rows(fit, rows$X, "class")
  fit
}

as_classes <- function(y) {
  if (is.null(y) || !is.atomic(y) || NCOL(y) != 1L) abort("The response must be a vector of class labels.")
  if (anyNA(y)) abort("The response holds missing labels.")
  factor(y)
}

# With two classes there is one score, that of the second.
scored_levels <- function(fit) if (length(fit$levels) == 2L) fit$levels[2L] else fit$levels

classify_rows <- function(fit, x, type) {
  method <- c(class = "predict", prob = "predict_proba", link = "decision_function")[[type]]
  labels <- switch(type, class = "class", prob = fit$levels, link = scored_levels(fit))
  complete <- complete.cases(x)
  result <- matrix(NA_real_, nrow(x), length(labels), dimnames = list(rownames(x), labels))
  if (any(complete)) result[complete, ] <- py_method(revived(fit), method, x[complete, , drop = FALSE])
  if (type == "class") setNames(factor(fit$levels[result], fit$levels), rownames(x)) else result
}

#' @rdname rs_impatient
#' @export
predict.rs_classifier <- function(object, newdata = NULL, type = c("class", "prob", "link"), ...) {
  type <- match.arg(type)
  check_fit(object)
  if (type == "prob" && !identical(object$estimator$loss, "logistic")) abort("Only the logistic loss gives type prob.")
  if (is.null(newdata)) {
    return(napredict(object$na.action, classify_rows(object, training_rows(object)$X, type)))
  }
  x <- if (is.null(object[["terms"]])) {
    select_columns(newdata, match_columns(newdata, object$features, ncol(object[["x"]])))
  } else {
    without_intercept(new_design(object, newdata)$x)
  }
  classify_rows(object, x, type)
}

#' @export
print.rs_classifier <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  print_coefficients(x, digits)
  cat("Classes: ", toString(x$levels), "\n", sep = "")
  invisible(x)
}
