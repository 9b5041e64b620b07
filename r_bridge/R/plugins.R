#' Weight functions
#'
#' A weight function turns a badness `z >= 0` into a weight between 0 and 1. Wherever a `weight_function` is
#' taken, pass a name, a vectorised R function, or the result of one of these functions. Names include the
#' plugins that are installed in Python.
#'
#' `rs_weight_from_generator()` makes `1 / (1 + z * (f(z) - f(0)))`. `rs_weight_through_points()` makes the rational
#' function through two points. `rs_check_weight_function()` tests the properties that a fit relies on.
#'
#' @param name A name from `rs_weight_functions()`, or the name to register.
#' @param ... Parameters of the function. Each also takes `harshness`, which multiplies the badness.
#' @param f A vectorised function of `z`; for `rs_weight_from_generator()`, a non-decreasing one.
#' @param replace Replace a function of Python's? One that was registered from R is always replaced.
#' @param first,second Each `c(badness, weight)`.
#' @param weight_function A name or a function.
#' @return `rs_weight_functions()` lists names. `rs_check_weight_function()` returns a data frame with a row for each
#'   failed property. `rs_register_weight_function()` returns the name. The others return a function of `z`.
#' @examples
#' rs_weight_functions()
#' rs_weight_function("huber", k = 2)(0:5)
#' rs_register_weight_function("quartic", function(z, width = 1) 1 / (1 + (z / width)^4))
#' rs_check_weight_function("quartic")
#' coef(rs_lm(stack.loss ~ ., stackloss, weight_function = "quartic"))
#' rs_weight_from_generator(function(z) z^3)(0:2)
#' rs_weight_through_points(c(20, 0.9), c(60, 0.1))(40)
#' @export
rs_weight_function <- function(name, ...) new_weight_function(recipe("weights.get", name, ...))

#' @rdname rs_weight_function
#' @export
rs_weight_functions <- function() py_call("weights.available")

#' @rdname rs_weight_function
#' @export
rs_register_weight_function <- function(name, f, replace = FALSE) register("weights", name, f, replace)

#' @rdname rs_weight_function
#' @export
rs_check_weight_function <- function(weight_function) failures(py_call("weights.check", weight_function))

#' @rdname rs_weight_function
#' @export
rs_weight_from_generator <- function(f, ...) new_weight_function(recipe("weights.from_generator", f, ...))

#' @rdname rs_weight_function
#' @export
rs_weight_through_points <- function(first, second) {
  new_weight_function(recipe("weights.through_points", as.list(unname(first)), as.list(unname(second))))
}

# An R function that encode() sends as its recipe, so that a compiled one stays compiled.
new_weight_function <- function(object) {
  checked(object)
  evaluate <- function(z) {
    result <- as_result(py_call("r.invoke", object, as_data(z, "z")))
    attributes(result) <- shape_attributes(z)
    result
  }
  structure(evaluate, recipe = object, class = c("rs_weight_function", "function"))
}

#' @export
print.rs_weight_function <- function(x, ...) {
  print(attr(x, "recipe"))
  invisible(x)
}

register <- function(kind, name, f, replace) {
  if (!is.character(name) || length(name) != 1L) abort("name must be one string.")
  if (!is.function(f) && !inherits(f, "rs_recipe")) abort("f must be a function.")
  key <- paste(kind, name)
  py_call(paste0(kind, ".register"), name, f, replace = check_flag(replace, "replace") || key %in% bridge$registered)
  bridge$registered <- union(bridge$registered, key)
  invisible(name)
}

failures <- function(report) {
  column <- function(field) vapply(report$failures, function(failure) failure[[field]], "")
  new_frame(list(property = column("property"), detail = column("detail")))
}

#' Penalties
#'
#' A penalty says which coefficients are unlikely. Wherever a `penalty` is taken, pass a name, a diagonal, a matrix,
#' an R function, or the result of `rs_penalty()`. Names include the plugins that are installed in Python.
#'
#' @param name A name from `rs_penalties()`, or the name to register.
#' @param ... Parameters of the penalty.
#' @param edges For `"graph"`, a matrix of two columns: the positions of linked coefficients, from 1.
#' @param f A function of the features, the response and the rows' weights that returns a diagonal or a matrix.
#' @param penalty A penalty in any of these forms.
#' @param solutions A matrix with a row of slopes for each earlier solution, or a list of [rs_ridge()] fits.
#' @param shrinkage How far their correlations are shrunk, from 0 to 1. By default it is estimated.
#' @inheritParams rs_weight_function
#' @return `rs_penalty()` returns a penalty, and `rs_penalties()` the names. `rs_check_penalty()` returns a data frame
#'   with a row for each failed property. `rs_prior()` returns the arguments `prior`, `penalty` and `standardize`.
#' @examples
#' rs_penalties()
#' rs_ridge(mpg ~ ., mtcars, penalty = rs_penalty("graph", edges = rbind(c(1, 2), c(2, 3))), alpha = 1)
#' rs_register_penalty("rarity", function(x, y, weights) 1 / colMeans(abs(x) * weights))
#' rs_check_penalty("rarity")
#' earlier <- rs_prior(rbind(c(-3, -0.03), c(-4, -0.02), c(-3.6, -0.04)))
#' coef(do.call(rs_ridge, c(list(mpg ~ wt + hp, mtcars), earlier)))
#' @export
rs_penalty <- function(name, ..., edges = NULL) {
  if (is.null(edges)) {
    return(checked(recipe("penalties.get", name, ..., .class = "rs_penalty")))
  }
  checked(recipe("penalties.get", name, edges = as_edges(edges), ..., .class = "rs_penalty"))
}

#' @rdname rs_penalty
#' @export
rs_penalties <- function() py_call("penalties.available")

#' @rdname rs_penalty
#' @export
rs_register_penalty <- function(name, f, replace = FALSE) register("penalties", name, f, replace)

#' @rdname rs_penalty
#' @export
rs_check_penalty <- function(penalty) failures(py_call("penalties.check", as_penalty(penalty)))

#' @rdname rs_penalty
#' @export
rs_prior <- function(solutions, shrinkage = NULL) {
  if (is.list(solutions) && !is.data.frame(solutions)) {
    slopes <- function(fit) if (inherits(fit, "rs_estimator")) fit$state$fitted$coef_ else fit
    solutions <- lapply(unname(solutions), function(fit) as_data(slopes(fit), "solutions"))
  } else {
    solutions <- as_table(solutions, "solutions")
  }
  found <- py_call("penalties.from_solutions", solutions, shrinkage = shrinkage)
  list(prior = c(found$prior), penalty = drop_1d(found$penalty$params$values), standardize = FALSE)
}

as_edges <- function(edges) {
  edges <- as_table(edges, "edges")
  if (ncol(edges) != 2L || !isTRUE(all(edges >= 1 & edges == trunc(edges)))) {
    abort("edges must have two columns of positions, counted from 1.")
  }
  as_positions(edges)
}

as_penalty <- function(penalty) if (is.numeric(penalty)) as_array(as_doubles(penalty, "penalty")) else penalty

#' Weights from an outside measure of badness
#'
#' `rs_to_badness()` maps scores onto badness, from 0 to infinity. `rs_tune_weights()` finds the weight function
#' under which `values` correlate most strongly with `reference`.
#'
#' @param scores Numbers that run from `best` to `worst`, in either direction.
#' @param best,worst The ends of the scale.
#' @param badness,values,reference Vectors with one entry for each row.
#' @param grid A named list of parameter values to try, besides the harshness.
#' @param min_share The least effective share of the rows to keep.
#' @inheritParams rs_weight_function
#' @return `rs_tune_weights()` returns a list: `params`, `weights`, `correlation` and `unweighted_correlation`.
#' @examples
#' rs_to_badness(c(100, 50, 0), best = 100, worst = 0)
#' set.seed(1)
#' truth <- rnorm(200)
#' shake <- rexp(200)
#' rs_tune_weights(shake, truth + shake^2 * rnorm(200), truth)$correlation
#' @export
rs_tune_weights <- function(badness, values, reference, weight_function = "exponential", grid = NULL,
                            min_share = 0.5) {
  found <- py_call(
    "tune_weights", as_data(badness, "badness"), as_data(values, "values"), as_data(reference, "reference"),
    weight_function = weight_function, grid = if (length(grid)) lapply(grid, function(g) as.list(unname(g))),
    min_share = min_share
  )
  c(
    list(params = found[["function"]]$params, weights = as_result(found$weights)),
    found[c("correlation", "unweighted_correlation")]
  )
}

#' @rdname rs_tune_weights
#' @export
rs_to_badness <- function(scores, best = 0, worst = Inf) {
  result <- as_result(py_call("weights.to_badness", as_data(scores, "scores"), best = best, worst = worst))
  attributes(result) <- shape_attributes(scores)
  result
}
