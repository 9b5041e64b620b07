# Everything that crosses to Python is NULL, a scalar, strings, an array with `dim`, a list or a callback.

borrow_from <- 4096L # values; a shorter vector is quicker to copy than to lend

# Mark a list as ready to cross. An attribute, because reticulate would not convert a list with a class.
encoded <- function(x, holder = TRUE) {
  attr(x, "encoded") <- holder
  x
}

encode <- function(x, name = "An argument") {
  if (is.null(x)) {
    NULL
  } else if (is.list(x)) {
    if (is.null(attr(x, "encoded"))) encode_list(x) else x
  } else if (is.character(x)) {
    if (anyNA(x)) abort(name, " must not be NA.")
    enc2utf8(as.vector(x))
  } else if (is.function(x)) {
    if (inherits(x, "rs_weight_function")) encode(attr(x, "recipe")) else callback(x)
  } else if (!is.null(dim(x)) && !is.object(x)) {
    if (is.double(x) || anyNA(x)) as_data(x, name) else x
  } else if (length(x) == 1L) {
    encode_scalar(x, name)
  } else {
    as_data(x, name)
  }
}

encode_list <- function(x) {
  labels <- names(x)
  attributes(x) <- NULL
  for (i in seq_along(x)) {
    if (!is.null(x[[i]])) x[[i]] <- encode(x[[i]], if (is.null(labels)) "An argument" else labels[[i]])
  }
  if (!is.null(labels)) names(x) <- enc2utf8(labels)
  x
}

# R users write 2 for 2L, and Python takes an integer wherever it takes a number.
encode_scalar <- function(x, name) {
  if (is.logical(x) && !is.na(x)) {
    return(x[[1]])
  }
  x <- as.double(as_doubles(x, name))
  if (!is.na(x) && abs(x) <= .Machine$integer.max && x == trunc(x)) as.integer(x) else x
}

# Numbers of any length, as an array for Python. A long vector of doubles is lent, untouched.
as_data <- function(x, name = "x") {
  if (is.null(x)) {
    return(NULL)
  }
  x <- as_doubles(x, name)
  if (length(x) < borrow_from) {
    return(as_array(x))
  }
  holder <- new_holder(x)
  encoded(list(.borrow = address_of(holder), shape = as.list(shape_of(x))), holder)
}

# Python reads or sets `values` through the holder's address, so the holder must outlive the call.
new_holder <- function(values) {
  holder <- new.env(parent = emptyenv())
  holder$values <- values
  holder
}

address_of <- function(holder) gsub("^<environment: |>$", "", format.default(holder))

shape_of <- function(x) if (is.null(dim(x))) length(x) else as.vector(dim(x))

as_array <- function(x) {
  attributes(x) <- list(dim = shape_of(x))
  x
}

# Positions from 1, as Python's from 0.
as_positions <- function(x) array(as.integer(x) - 1L, shape_of(x))

holds_numbers <- function(x) is.numeric(x) || is.logical(x) || inherits(x, "integer64")

as_doubles <- function(x, name) {
  if (is.double(x) && !is.object(x)) {
    return(x)
  }
  if (inherits(x, "integer64")) {
    return(from_integer64(x))
  }
  if (!holds_numbers(x) || isS4(x)) abort(name, " must hold numbers, but ", refusal(x), class = "robuststat_type_error")
  if (!is.double(x)) {
    x <- unclass(x)
    storage.mode(x) <- "double"
  }
  x
}

refusal <- function(x) {
  if (is.factor(x)) {
    "is a factor; if its levels are numbers, use as.numeric(as.character(.))."
  } else if (inherits(x, c("Date", "POSIXt"))) {
    "holds dates or times; convert them with as.numeric()."
  } else if (inherits(x, "difftime")) {
    "holds durations; convert them with as.numeric(., units = )."
  } else if (is.character(x)) {
    "holds text; convert it with as.numeric()."
  } else if (isS4(x)) {
    paste0("is of class ", class(x)[[1]], "; convert it with as.matrix().")
  } else {
    paste0("is of class ", if (is.object(x)) class(x)[[1]] else typeof(x), ".")
  }
}

# bit64 keeps 64-bit integers in the bits of doubles. Reading them here works whether or not it is loaded.
from_integer64 <- function(x) {
  x <- unclass(x)
  bytes <- writeBin(as.vector(x), raw(), endian = "little")
  words <- matrix(as.double(readBin(bytes, "integer", 2 * length(x), endian = "little")), 2L)
  words[is.na(words)] <- -2^31
  x[] <- words[2L, ] * 2^32 + words[1L, ] %% 2^32
  x[words[2L, ] == -2^31 & words[1L, ] == 0] <- NA
  x
}

drop_1d <- function(x) {
  if (length(dim(x)) == 1L) dim(x) <- NULL
  x
}

# A result from Python, where NaN stands for "missing".
as_result <- function(x) {
  if (is.double(x) && anyNA(x)) x[is.na(x)] <- NA_real_
  drop_1d(x)
}

check_flag <- function(x, name) {
  if (!is.logical(x) || length(x) != 1L || is.na(x)) abort(name, " must be TRUE or FALSE.")
  x
}

check_level <- function(x, name = "level") {
  if (!is.numeric(x) || length(x) != 1L || !isTRUE(x > 0 && x < 1)) abort(name, " must be a number between 0 and 1.")
  x
}

nan_policy <- function(na.rm) if (check_flag(na.rm, "na.rm")) "omit" else "propagate"

new_frame <- function(columns, row.names = NULL) {
  if (is.null(row.names)) row.names <- .set_row_names(length(columns[[1]]))
  attributes(columns) <- list(names = names(columns), class = "data.frame", row.names = row.names)
  columns
}
