#' Means and spreads that resist outliers
#'
#' `rs_mean()`, `rs_var()` and `rs_sd()` apply an outlier rule first, and equal [mean()], [var()] and [sd()] where it
#' finds nothing. `rs_median()` and `rs_mad()` are exact. `rs_var()` of a matrix is a variance, never a covariance:
#' see [rs_cov()].
#'
#' @param x A numeric or logical vector, matrix or array, or a data frame, whose other columns are skipped.
#' @param margin The dimensions to keep, as in [apply()]: 1 for each row, 2 for each column. `NULL` means all of
#'   an array, but each column of a data frame; `integer(0)` pools a data frame.
#' @param by A key for each row, a list of such vectors, or names of columns of `x`. Each column of each group is then
#'   a slice. Groups are sorted, and `NA` is the last.
#' @param rule `"impact"`, `"mad"`, `"winsorize"`, a [rule][rs_impact_clipping], or `NULL` for the ordinary statistic.
#' @param weights Relative precisions, shaped like `x` or like one slice; or the name of a column of `x`.
#' @param na.rm Leave out `NA` and `NaN`? Otherwise a slice that holds one gives `NA`.
#' @param ddof The variance divides by the count less `ddof`.
#' @param scale The MAD is divided by it. Unlike in [mad()] the default is 1; `"normal"` estimates the standard
#'   deviation of normal data.
#' @param ... Further options of the Python function: `workers`, the most threads to use, and `progress`.
#' @return One number for each slice, shaped and named as by [apply()]; with `by`, a row or an entry for each group.
#'   An empty slice gives `NA` and a warning.
#' @examples
#' x <- c(1, 2, 3, 4, 100, NA)
#' rs_mean(x, na.rm = TRUE)
#' rs_sd(iris, by = "Species")
#' rs_var(as.matrix(stackloss), margin = 2, rule = "mad")
#' rs_median(Titanic, margin = "Class")
#' rs_mad(precip, scale = "normal")
#' @export
rs_mean <- function(x, margin = NULL, ..., by = NULL, rule = "impact", weights = NULL, na.rm = FALSE) {
  statistic("mean", slices(x, margin, weights, by), na.rm, rule = as_rule(rule), ...)
}

#' @rdname rs_mean
#' @export
rs_var <- function(x, margin = NULL, ..., by = NULL, rule = "impact", weights = NULL, na.rm = FALSE, ddof = 1) {
  statistic("var", slices(x, margin, weights, by), na.rm, rule = as_rule(rule), ddof = ddof, ...)
}

#' @rdname rs_mean
#' @export
rs_sd <- function(x, margin = NULL, ..., by = NULL, rule = "impact", weights = NULL, na.rm = FALSE, ddof = 1) {
  statistic("std", slices(x, margin, weights, by), na.rm, rule = as_rule(rule), ddof = ddof, ...)
}

#' @rdname rs_mean
#' @export
rs_median <- function(x, margin = NULL, ..., by = NULL, na.rm = FALSE) {
  statistic("median", slices(x, margin, by = by), na.rm, ...)
}

#' @rdname rs_mean
#' @export
rs_mad <- function(x, margin = NULL, ..., by = NULL, scale = 1, na.rm = FALSE) {
  statistic("mad", slices(x, margin, by = by), na.rm, scale = scale, ...)
}

statistic <- function(.name, .layout, .na_rm, ...) {
  by_slice(over_slices(.name, .layout, nan_policy = nan_policy(.na_rm), ...), .layout)
}

over_slices <- function(.name, .layout, ...) {
  if (!all(nzchar(...names())) || length(...names()) < ...length()) abort("Arguments after margin must be named.")
  by <- as_data(.layout$by$codes)
  if (is.null(.layout$weights)) {
    py_call(.name, x = .layout$data, axis = .layout$axis, by = by, ...)
  } else {
    py_call(.name, x = .layout$data, axis = .layout$axis, by = by, weights = .layout$weights, ...)
  }
}

#' Summarise each slice, and say what the rule did
#'
#' @inheritParams rs_mean
#' @param na.rm Leave out `NA` and `NaN`? As in [summary()], they are left out and counted by default.
#' @param conf.level If given, add a t interval for the mean as `conf_low` and `conf_high`.
#' @return A data frame with a row for each slice: `count`, `missing`, `mean`, `raw_mean` (the ordinary one), `std`,
#'   `sem`, the bounds `lower` and `upper`, and the counts beyond them, `n_low` and `n_high`. With `by` or margins,
#'   leading columns identify the slices. The attribute `skipped` names a data frame's other columns.
#' @examples
#' rs_describe(airquality)
#' rs_describe(c(1:9, 500), conf.level = 0.95)
#' @export
rs_describe <- function(x, margin = NULL, ..., by = NULL, rule = "impact", weights = NULL, na.rm = TRUE, ddof = 1,
                        conf.level = NULL) {
  layout <- slices(x, margin, weights, by)
  columns <- over_slices(
    "r.describe", layout,
    rule = as_rule(rule), ddof = ddof, nan_policy = nan_policy(na.rm),
    confidence = if (!is.null(conf.level)) check_level(conf.level, "conf.level"), ...
  )
  if (!is.null(layout$by)) {
    return(group_table(columns, layout$by$keys, column_labels(layout$x)))
  }
  if (length(layout$margin) > 1L) {
    return(slice_table(columns, layout))
  }
  labels <- if (length(layout$margin)) slice_names(layout)[[1]]
  if (anyNA(labels) || anyDuplicated(labels)) labels <- make.unique(paste(labels))
  result <- new_frame(lapply(columns, as_result), labels)
  if (is.data.frame(x) && length(layout$columns) < length(x)) {
    attr(result, "skipped") <- setdiff(names(x)[-layout$columns], if (is.character(weights)) weights)
  }
  result
}

slice_table <- function(columns, layout) {
  keys <- lapply(dim(layout$x)[layout$margin], seq_len)
  labels <- slice_names(layout)
  for (i in which(lengths(labels) > 0L)) keys[[i]] <- labels[[i]]
  names(keys) <- names(labels)
  values <- lapply(columns, function(column) as.vector(in_margin_order(column, layout$margin)))
  new_frame(c(expand.grid(keys, KEEP.OUT.ATTRS = FALSE), values))
}

#' Clean or mark outliers
#'
#' @inheritParams rs_mean
#' @return An object shaped and named like `x`. In `rs_clean()` a clipped value becomes the bound, and a removed
#'   one `NA`; integers become doubles under a rule that removes or has fractional bounds, and `integer64` always
#'   does. `rs_outliers()` is `TRUE` outside the bounds. Missing values, and a data frame's other columns, stay as
#'   they are, and are no outliers.
#' @examples
#' rs_clean(c(a = 1, b = 2, c = 3, d = 4, e = 100))
#' colSums(rs_outliers(airquality, rule = "mad"))
#' @export
rs_clean <- function(x, margin = NULL, ..., by = NULL, rule = "impact") {
  layout <- slices(x, margin, by = by)
  found <- new_holder(values = NULL)
  keeps_integers <- over_slices("r.clean", layout, into = address_of(found), rule = as_rule(rule), ...)
  restore <- function(new, old) {
    if (!is.double(old) && keeps_integers) {
      narrow <- suppressWarnings(as.vector(new, typeof(old)))
      if (identical(as.double(narrow), as.double(new))) new <- narrow # a bound may come from another column
    }
    attributes(new) <- if (inherits(old, "integer64")) shape_attributes(old) else attributes(old)
    new
  }
  if (!is.data.frame(x)) {
    return(restore(found$values, x))
  }
  dim(found$values) <- dim(layout$x)
  with_columns(x, layout$columns, found$values, restore)
}

#' @rdname rs_clean
#' @export
rs_outliers <- function(x, margin = NULL, ..., by = NULL, rule = "impact") {
  layout <- slices(x, margin, by = by)
  found <- new_holder(values = NULL)
  over_slices("r.outliers", layout, into = address_of(found), rule = as_rule(rule), ...)
  marks <- found$values
  if (!is.data.frame(x)) {
    attributes(marks) <- shape_attributes(x)
    return(marks)
  }
  all_marks <- matrix(FALSE, nrow(x), length(x))
  all_marks[, layout$columns] <- marks
  if (inherits(x, "grouped_df")) x <- structure(x, groups = NULL, class = setdiff(class(x), "grouped_df"))
  with_columns(x, seq_along(x), all_marks)
}

shape_attributes <- function(x) attributes(x)[intersect(c("names", "dim", "dimnames"), names(attributes(x)))]

#' Weighted covariance and correlation
#'
#' These apply no outlier rule. For robust ones, pass a fit's robustness weights.
#'
#' @param x A numeric matrix, or a data frame, whose other columns are skipped.
#' @param weights Relative precisions, one for each row, or the name of a column.
#' @param na.rm Use the rows that hold both columns of each pair? Otherwise a column with `NA` gives `NA`.
#' @inheritParams rs_mean
#' @return A symmetric matrix.
#' @examples
#' fit <- rs_lm(stack.loss ~ ., stackloss)
#' rs_cor(stackloss, weights = weights(fit, "robustness"))
#' rs_cov(airquality[1:3], na.rm = TRUE)
#' @export
rs_cov <- function(x, ..., weights = NULL, na.rm = FALSE, ddof = 1) {
  column_pairs("cov", x, weights, nan_policy = nan_policy(na.rm), ddof = ddof, ...)
}

#' @rdname rs_cov
#' @export
rs_cor <- function(x, ..., weights = NULL, na.rm = FALSE) {
  column_pairs("corr", x, weights, nan_policy = nan_policy(na.rm), ...)
}

column_pairs <- function(.name, .x, .weights, ...) {
  if (length(...names()) < ...length() || !all(nzchar(...names()))) {
    abort("Only x may be unnamed; to relate two vectors, pass cbind(x, y).")
  }
  layout <- slices(if (is.data.frame(.x)) .x else as_table(.x, "x"), 2L, .weights)
  weights <- if (is.character(.weights)) layout$weights else as_data(.weights, "weights")
  result <- as_result(py_call(.name, layout$data, weights = weights, ...))
  if (!is.null(colnames(layout$x))) dimnames(result) <- rep(list(colnames(layout$x)), 2L)
  result
}
