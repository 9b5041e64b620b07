#' Compare the arms of an experiment
#'
#' Welch's test of each arm against the control, after all arms are held to the widest of their bounds. A stray arm,
#' of under five values or a hundredth of the control's, does not widen the bounds of the others.
#'
#' @param by The arm of each row, or the name of a column of `x`.
#' @param control The control's key.
#' @param conf.level The intervals' coverage.
#' @inheritParams rs_mean
#' @return A data frame with a row for each other arm, and each column: `difference` with its interval `low` to `high`,
#'   the same `relative` to the control's mean, `pvalue`, and `raw_difference` of the ordinary means. `NA` in `x` is
#'   left out.
#' @examples
#' rs_compare(PlantGrowth, by = "group", control = "ctrl")
#' @export
rs_compare <- function(x, by, control, ..., rule = "impact", conf.level = 0.95) {
  layout <- slices(x, NULL, by = by)
  if (is.null(layout$by)) abort("by must give the arm of each row.")
  keys <- layout$by$keys
  labels <- key_labels(keys)
  position <- if (length(control) == length(keys)) match(key_labels(as.list(control)), labels) else NA
  if (is.na(position)) abort("control must be one of the arms: ", toString(utils::head(labels, 20L)), ".")
  result <- recipe("compare", layout$data, by = as_data(layout$by$codes), control = position, rule = as_rule(rule), ...)
  columns <- py_method(result, "columns", check_level(conf.level, "conf.level"))
  group_table(columns, keys[-position, , drop = FALSE], column_labels(layout$x))
}
