#' Many robust regressions at once
#'
#' Regress each column of `y` on `x`, or one response within each group, as [rs_lm()] would. Each fit leaves out its
#' own missing values and has its own status.
#'
#' @param x A formula whose left side is the responses, such as `t(genes) ~ group + batch`. Or a numeric vector, matrix
#'   or data frame of features; the intercept is added, so one that [model.matrix()] made is dropped.
#' @param y A matrix or data frame with a column for each response; with `by`, one response. Its rows are matched with
#'   the features' by position. After a formula, the data.
#' @param data The variables of a formula. `by`, `weights` and `groups` are looked up there first.
#' @param by A vector, or a list of vectors, with a key for each row; or names of columns of `x` or `data`.
#' @param weights Relative precisions, one for each row or shaped like `y`.
#' @param groups The cluster of each row, for `cov_type = "cluster"`.
#' @param ... Further options: those of [rs_lm()], `fit_intercept` and `progress`.
#' @return A list of class `rs_fits`. `coefficients`, `std.error`, `statistic`, `p.value`, `q.value`
#'   (Benjamini-Hochberg) and `df` have a row for each fit and a column for each term. `keys`, `scale`, `nobs` and
#'   `status` have an entry for each fit, and `robustness_weights` is shaped like `y`. [as.data.frame()] and `tidy()`
#'   give a row for each fit and term, and [confint()] an array of fits, terms and ends.
#' @examples
#' fits <- rs_fit_many(mtcars["wt"], mtcars[c("mpg", "qsec")])
#' coef(fits)
#' coef(rs_fit_many(cbind(mpg, qsec) ~ wt + factor(cyl), mtcars))
#' as.data.frame(rs_fit_many(iris[c("Petal.Length", "Species")], iris$Petal.Width, by = "Species"))
#' @export
rs_fit_many <- function(x, y = NULL, ..., data = NULL, by = NULL, weights = NULL, groups = NULL) {
  if (!inherits(x, "formula")) {
    if (!is.null(data)) abort("data needs a formula as x.")
    if (is.null(y)) abort("y is missing; give the responses, or a formula as x.")
    return(fit_responses(x, y, by, weights, groups, ...))
  }
  data <- without_integer64(if (is.null(data)) y else data)
  extras <- lapply(as.list(substitute(list(by, weights, groups)))[-1L], eval, data, parent.frame())
  if (names_columns(extras[[1L]], data)) extras[[1L]] <- unclass(data)[extras[[1L]]]
  frame <- without_integer64(model.frame(x, data, na.action = na.pass, drop.unused.levels = TRUE))
  terms <- attr(frame, "terms")
  if (!attr(terms, "response")) abort("The formula has no response.")
  y <- plus_offset(as_doubles(frame[[1L]], "The response"), if (!is.null(model.offset(frame))) -model.offset(frame))
  fit <- function(...) fit_responses(model.matrix(terms, frame), y, extras[[1L]], extras[[2L]], extras[[3L]], ...)
  if (attr(terms, "intercept")) fit(...) else fit(..., fit_intercept = FALSE)
}

# Samples in another order than their measurements give plausible, wrong answers. A permutation test means to.
warn_of_reordered <- function(ours, theirs) {
  if (length(ours) && !identical(ours, theirs) && setequal(ours, theirs)) {
    warning(warningCondition(
      "The features and the responses name the same rows in different orders; rows are matched by position.",
      class = "robuststat_warning", call = user_call()
    ))
  }
}

fit_responses <- function(x, y, by, weights, groups, ...) {
  if (names_columns(by, x)) {
    columns <- which(!names(x) %in% by)
    by <- unclass(x)[by]
    x <- frame_matrix(x, columns)
  }
  labels <- if (is.data.frame(x)) names(Filter(function(column) is.factor(column) || is.character(column), x))
  if (is.factor(x) || length(labels)) {
    what <- if (length(labels)) paste0("Column '", labels[[1L]], "' of x") else "x"
    abort(what, " is a factor or text; use a formula, as in rs_fit_many(y ~ g, data).", class = "robuststat_type_error")
  }
  x <- as_table(x, "x")
  if (!is.null(attr(x, "assign")) && !isFALSE(list(...)$fit_intercept)) x <- without_intercept(x)
  responses <- as_table(y, "y")
  if (nrow(responses) != nrow(x) && ncol(responses) == nrow(x)) {
    abort("x has ", nrow(x), " rows, but y has ", nrow(responses), ". y takes a column for each response: pass t(y).")
  }
  warn_of_reordered(rownames(x), rownames(responses))
  if (!is.null(by)) by <- group_codes(by, nrow(x))
  found <- py_call(
    "fit_many", x, responses,
    by = as_data(by$codes), groups = if (!is.null(groups)) as_data(group_codes(groups, nrow(x), "groups")$codes),
    weights = as_data(if (is.data.frame(weights)) as_table(weights, "weights") else weights, "weights"), ...
  )
  terms <- sub("^Intercept$", "(Intercept)", found$terms)
  if (!is.null(colnames(x))) terms[length(terms) - ncol(x) + seq_len(ncol(x))] <- colnames(x)
  keys <- by$keys
  labels <- if (is.null(by)) colnames(responses) else key_labels(keys)
  if (is.null(by)) keys <- new_frame(list(response = if (is.null(labels)) seq_len(ncol(responses)) else labels))
  tables <- lapply(found[fit_tables], function(table) `dimnames<-`(as_result(table), list(labels, terms)))
  names(tables) <- names(fit_tables)
  found$status <- as.character(found$status)
  entries <- lapply(found[c("scale", "nobs", "status")], function(entry) setNames(as_result(entry), labels))
  robustness <- as_result(found$robustness_weights)
  if (is.matrix(robustness)) dimnames(robustness) <- dimnames(responses)
  new_fit(c(tables, entries, list(keys = keys, robustness_weights = robustness)), "rs_fits")
}

fit_tables <- c(
  coefficients = "params", std.error = "bse", statistic = "tvalues", p.value = "pvalues", q.value = "qvalues", df = "df"
)

#' @export
print.rs_fits <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  shown <- utils::head(seq_along(x$status), 10L)
  print(data.frame(
    x$keys[shown, , drop = FALSE], x$coefficients[shown, , drop = FALSE],
    status = unname(x$status[shown]), row.names = NULL, check.names = FALSE
  ), digits = digits, row.names = FALSE)
  cat("Coefficients of", length(shown), "of", length(x$status), "fits; as.data.frame() adds errors and p-values.\n")
  invisible(x)
}

#' @export
as.data.frame.rs_fits <- function(x, ...) {
  terms <- colnames(x$coefficients)
  each <- function(values) rep(unname(values), each = length(terms))
  figures <- lapply(x[setdiff(names(fit_tables), "df")], function(table) as.vector(t(table)))
  names(figures)[[1L]] <- "estimate"
  columns <- c(list(term = rep(terms, length(x$status))), figures, lapply(x[c("nobs", "status")], each))
  keys <- lapply(x$keys, each)
  names(keys) <- ifelse(names(keys) %in% names(columns), paste0(names(keys), "_key"), names(keys))
  new_frame(c(keys, columns))
}

#' @exportS3Method generics::tidy
tidy.rs_fits <- function(x, ...) as_tidy(as.data.frame(x))

#' @export
confint.rs_fits <- function(object, parm, level = 0.95, ...) {
  reach <- as_result(py_call("r.half_width", object$std.error, object$df, 1 - check_level(level)))
  ends <- c(object$coefficients - reach, object$coefficients + reach)
  result <- array(ends, c(dim(reach), 2L), c(dimnames(object$coefficients), list(c("low", "high"))))
  if (missing(parm)) result else result[, parm, , drop = FALSE]
}
