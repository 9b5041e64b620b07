# How an R object divides into slices, and how results get their names back.

numeric_columns <- function(x, name = "x") {
  usable <- vapply(x, function(column) holds_numbers(column) && NCOL(column) == 1L, NA, USE.NAMES = FALSE)
  if (!any(usable)) abort(name, " has no numeric column.", class = "robuststat_type_error")
  which(usable)
}

frame_matrix <- function(x, columns = seq_along(x), name = "x") {
  values <- lapply(columns, function(j) {
    column <- .subset2(x, j)
    if (NCOL(column) != 1L) abort("Column '", names(x)[[j]], "' of ", name, " has several columns of its own.")
    as_doubles(column, paste0("Column '", names(x)[[j]], "' of ", name))
  })
  values <- as.double(unlist(values, use.names = FALSE))
  dim(values) <- c(nrow(x), length(columns))
  dimnames(values) <- list(if (.row_names_info(x) > 0L) row.names(x), names(x)[columns])
  values
}

# A matrix of doubles from a matrix, a vector, or a data frame of numbers alone.
as_table <- function(x, name) {
  if (is.data.frame(x)) {
    return(frame_matrix(x, name = name))
  }
  x <- as_doubles(x, name)
  if (length(dim(x)) > 2L) abort(name, " must have at most two dimensions, but has ", length(dim(x)), ".")
  if (is.matrix(x)) x else matrix(x, dimnames = list(names(x), NULL))
}

slices <- function(x, margin, weights = NULL, by = NULL) {
  columns <- NULL
  if (is.data.frame(x)) {
    columns <- numeric_columns(x)
    if (names_columns(by, x)) {
      columns <- setdiff(columns, match(by, names(x)))
      by <- unclass(x)[by]
    }
    if (is.character(weights) && length(weights) == 1L) {
      position <- match(weights, names(x))
      if (is.na(position)) abort("weights names the column '", weights, "', which x does not have.")
      weights <- .subset2(x, position)
      columns <- setdiff(columns, position)
    }
    if (!length(columns)) abort("x has no numeric column besides by and weights.")
    if (is.null(margin)) margin <- 2L
    x <- frame_matrix(x, columns)
  } else if (is.null(x)) {
    abort("x must hold numbers, but is NULL.", class = "robuststat_type_error")
  }
  if (!is.null(by)) {
    return(grouped_slices(x, margin, weights, by, columns))
  }
  if (!is.null(weights)) weights <- slice_weights(weights, x, margin)
  axis <- NULL
  if (length(margin)) {
    margin <- check_margin(margin, x)
    axis <- as.list(setdiff(seq_along(shape_of(x)), margin) - 1L)
  }
  list(x = x, data = as_data(x), margin = margin, axis = axis, weights = weights, columns = columns)
}

names_columns <- function(by, x) {
  named <- is.data.frame(x) && is.character(by) && all(by %in% names(x))
  if (!named && is.data.frame(x) && is.character(by) && length(by) != nrow(x)) {
    abort("by names columns that x does not have: ", toString(utils::head(setdiff(by, names(x)))), ".")
  }
  named
}

# With `by`, a slice is one column within one group.
grouped_slices <- function(x, margin, weights, by, columns) {
  if (length(dim(x)) > 2L || (!is.null(margin) && !identical(check_margin(margin, x), 2L))) {
    abort("by groups the rows of a vector, a matrix or a data frame, column by column; leave margin out.")
  }
  if (!is.null(weights)) weights <- slice_weights(weights, x, 2L)
  list(x = x, data = as_data(x), weights = weights, columns = columns, by = group_codes(by, NROW(x)))
}

key_labels <- function(keys) do.call(paste, c(unname(keys), sep = "."))

# A row for each group and column, from statistics shaped (groups) or (groups, columns).
group_table <- function(statistics, keys, columns = NULL) {
  width <- max(1L, length(columns))
  keys <- c(lapply(keys, rep, each = width), if (length(columns)) list(column = rep(columns, nrow(keys))))
  values <- lapply(statistics, function(values) as_result(as.vector(t(values))))
  names(keys) <- ifelse(names(keys) %in% names(values), paste0(names(keys), "_key"), names(keys))
  new_frame(c(keys, values))
}

column_labels <- function(x) {
  if (is.matrix(x)) if (is.null(colnames(x))) seq_len(ncol(x)) else colnames(x)
}

slice_weights <- function(weights, x, margin) {
  weights <- if (is.data.frame(weights)) as_table(weights, "weights") else as_doubles(weights, "weights")
  if (is.null(dim(weights)) && !is.null(dim(x))) {
    if (length(weights) == length(x)) {
      dim(weights) <- dim(x)
    } else if (!length(margin) && length(weights) == nrow(x)) {
      dim(weights) <- c(nrow(x), rep(1L, length(dim(x)) - 1L))
    }
  }
  as_data(weights, "weights")
}

check_margin <- function(margin, x) {
  rank <- length(shape_of(x))
  found <- if (is.character(margin)) match(margin, names(dimnames(x))) else margin
  if (!is.numeric(found) || !all(found %in% seq_len(rank)) || anyDuplicated(found)) {
    abort("margin must name distinct dimensions of x, from 1 to ", rank, ", but is ", toString(margin), ".")
  }
  as.integer(found)
}

slice_names <- function(layout) {
  if (is.null(dim(layout$x))) list(names(layout$x)) else dimnames(layout$x)[layout$margin]
}

# Python keeps dimensions in their own order, and apply() in that of `margin`.
in_margin_order <- function(values, margin) {
  as_result(if (is.unsorted(margin)) aperm(values, rank(margin)) else values)
}

# One number for each slice, shaped and named as by apply().
by_slice <- function(values, layout) {
  values <- in_margin_order(values, layout$margin)
  if (!is.null(layout$by)) {
    labels <- key_labels(layout$by$keys)
    if (is.matrix(values)) dimnames(values) <- list(labels, colnames(layout$x)) else names(values) <- labels
  } else if (length(layout$margin) == 1L) {
    names(values) <- slice_names(layout)[[1]]
  } else if (length(layout$margin)) {
    dimnames(values) <- slice_names(layout)
  }
  values
}

# Replace columns of a data frame, a tibble or a data.table with those of a matrix.
with_columns <- function(x, columns, values, restore = function(new, old) new) {
  result <- unclass(x)
  for (i in seq_along(columns)) result[[columns[[i]]]] <- restore(values[, i], result[[columns[[i]]]])
  if (inherits(x, "data.table")) attributes(result)[c("sorted", "index")] <- NULL
  class(result) <- class(x)
  # A data.table is changed by reference, so it must share no column with the caller's.
  if (inherits(x, "data.table") && isNamespaceLoaded("data.table")) result <- data.table::copy(result)
  if (inherits(x, "grouped_df") && isNamespaceLoaded("dplyr")) result <- dplyr::dplyr_reconstruct(result, x)
  result
}

# Number the groups that a vector, or a list of vectors, defines. Keys are sorted, and NA is a group, the last.
group_codes <- function(by, rows, name = "by") {
  keys <- if (is.list(by) && !inherits(by, "POSIXlt")) as.list(by) else list(group = by)
  if (!length(keys) || any(lengths(keys) != rows)) abort(name, " must have one key for each of the ", rows, " rows.")
  if (is.null(names(keys))) names(keys) <- paste0("group", seq_along(keys))
  codes <- NULL
  for (key in keys) {
    if (inherits(key, "integer64")) key <- from_integer64_key(key)
    if (is.object(key)) key <- xtfrm(key)
    codes <- if (is.null(codes)) ranks(key) else ranks(codes * (rows + 1) + ranks(key))
  }
  first <- integer(max(codes, 0L))
  first[rev(codes)] <- rev(seq_len(rows))
  list(codes = codes, keys = new_frame(lapply(keys, function(key) unname(key[first]))))
}

# Each key's place among the distinct keys, with NA last. Integers in a short range are counted, not hashed.
ranks <- function(key) {
  if (is.integer(key) && length(key) && !anyNA(key) && as.double(max(key)) - min(key) < length(key)) {
    key <- as.vector(key) - min(key) + 1L
    return(cumsum(tabulate(key) > 0L)[key])
  }
  match(key, sort(unique(key), na.last = TRUE))
}

# Identifiers beyond 2^53 can share a double, so their bits break the ties.
from_integer64_key <- function(key) {
  low_bits <- readBin(writeBin(as.vector(unclass(key)), raw(), endian = "little"), "integer", 4 * length(key),
    size = 2L, signed = FALSE, endian = "little"
  )[c(TRUE, FALSE, FALSE, FALSE)]
  group_codes(list(from_integer64(key), low_bits), length(key))$codes
}
