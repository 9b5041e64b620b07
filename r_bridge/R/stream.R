#' Summarise data that arrive in pieces
#'
#' A stream is a plain list of bounded size. `update()` and `merge()` return a new one, so streams can come back from
#' [parallel::mclapply()] or [readRDS()].
#'
#' @param rule A built-in rule: see [rs_mean()].
#' @param object,x,y Streams.
#' @param chunk A vector, a matrix or a data frame, with the numeric columns of the earlier ones. `NA` is left out.
#' @param by A key for each row, or the name of a column of `chunk`. Keys are kept as text.
#' @param ... Ignored.
#' @inheritParams rs_describe
#' @return `summary()` returns the columns of [rs_describe()], and `approximate`: whether a bound fell among values that
#'   were merged. The others return a stream.
#' @examples
#' first <- update(rs_stream(), iris[1:75, ], by = "Species")
#' second <- update(rs_stream(), iris[76:150, ], by = "Species")
#' head(summary(merge(first, second)))
#' @export
rs_stream <- function(rule = "impact") new_stream(recipe("StreamingSummary", as_rule(rule)), NULL)

new_stream <- function(stream, columns) {
  new_fit(list(state = py_call("r.store_stream", stream), columns = columns), "rs_stream")
}

opened <- function(stream) {
  if (!inherits(stream, "rs_stream")) abort("Only a stream from rs_stream() can be merged.")
  recipe("r.open_stream", check_fit(stream)$state)
}

common_columns <- function(first, second) {
  if (!is.null(first) && !is.null(second) && !identical(first, second)) {
    abort("The stream has the columns ", toString(first), ", but was given ", toString(second), ".")
  }
  if (is.null(first)) second else first
}

#' @rdname rs_stream
#' @export
update.rs_stream <- function(object, chunk, by = NULL, ...) {
  layout <- slices(chunk, NULL, by = by)
  columns <- common_columns(object$columns, column_labels(layout$x))
  if (!is.null(by)) {
    keys <- layout$by$keys
    labels <- as.list(key_labels(keys))
    if (length(keys) == 1L) labels[is.na(keys[[1L]])] <- list(NULL)
    by <- recipe("r.keys", as_positions(layout$by$codes), labels)
  }
  new_stream(recipe("update", layout$data, by = by, .self = opened(object)), columns)
}

#' @rdname rs_stream
#' @export
merge.rs_stream <- function(x, y, ...) {
  new_stream(recipe("merge", opened(y), .self = opened(x)), common_columns(x$columns, y$columns))
}

#' @rdname rs_stream
#' @export
summary.rs_stream <- function(object, ddof = 1, conf.level = NULL, ...) {
  if (!is.null(conf.level)) check_level(conf.level, "conf.level")
  found <- py_call("r.describe_stream", opened(object), ddof, conf.level)
  if (is.null(found$groups)) {
    return(new_frame(lapply(found$columns, as_result), if (!anyDuplicated(object$columns)) object$columns))
  }
  groups <- vapply(found$groups, function(key) if (is.null(key)) NA_character_ else key, "", USE.NAMES = FALSE)
  group_table(found$columns, new_frame(list(group = groups)), object$columns)
}

#' @export
print.rs_stream <- function(x, ...) {
  cat("A robuststat stream; summary() gives its statistics.\n")
  invisible(x)
}
