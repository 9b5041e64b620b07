#' Relative deviation bounds, and bounds for unbounded losses
#'
#' These hold for every hypothesis of a set at once, given independent rows from one distribution.
#' `rs_relative_deviation()` bounds a classifier's true error rate, and `rs_unbounded_loss()` the expected value of a
#' loss that is not negative. `rs_log_growth()` gives their `log_growth` from a VC dimension or a pseudo-dimension.
#'
#' The others bound the chance that some classifier has:
#' * `rs_deviation_probability()`: `true - training > epsilon * true^(1 / order)`;
#' * `rs_ratio_probability()`: `(true - training) / (true + training + offset) > epsilon`;
#' * `rs_fast_rate_probability()`: `true > (1 + slack) * training + epsilon`.
#'
#' @param error,loss The error rate, or the mean loss, on the training rows.
#' @param m The number of training rows.
#' @param log_growth At least the logarithm of the number of ways in which the hypotheses label `2 * m` rows.
#' @param delta The chance that the bound fails.
#' @param order The order of the moment: above 1, and at most 2 except in `rs_unbounded_loss()`.
#' @param side `"upper"` or `"lower"`.
#' @param moment The mean of `loss^order`: its true value for the upper side, and its training value for the lower.
#' @param epsilon,offset,slack Positive numbers, as above.
#' @param dimension The VC dimension.
#' @return `rs_log_growth()` returns a number. The others return an `rs_bound`, a list of the `value`, its `side`,
#'   the `trivial` bound that holds anyway, and whether the value is `vacuous`: no better than that.
#' @examples
#' rs_relative_deviation(0.01, 10000, rs_log_growth(3, 10000))
#' rs_unbounded_loss(1, 100, moment = 9, log_growth = 50)
#' rs_deviation_probability(0.2, 1000, log(50))
#' rs_ratio_probability(0.5, 1000, log(50), offset = 0.06)
#' rs_fast_rate_probability(0.04, 1000, log(50))
#' @export
rs_relative_deviation <- function(error, m, log_growth, delta = 0.05, order = 2, side = "upper") {
  bound("relative_deviation", error, m, log_growth = log_growth, delta = delta, order = order, side = side)
}

#' @rdname rs_relative_deviation
#' @export
rs_unbounded_loss <- function(loss, m, moment, log_growth, delta = 0.05, order = 2, side = "upper") {
  bound("unbounded_loss", loss, m, moment = moment, log_growth = log_growth, delta = delta, order = order, side = side)
}

#' @rdname rs_relative_deviation
#' @export
rs_deviation_probability <- function(epsilon, m, log_growth, order = 2) {
  bound("deviation_probability", epsilon, m, log_growth = log_growth, order = order)
}

#' @rdname rs_relative_deviation
#' @export
rs_ratio_probability <- function(epsilon, m, log_growth, offset) {
  bound("ratio_probability", epsilon, m, log_growth = log_growth, offset = offset)
}

#' @rdname rs_relative_deviation
#' @export
rs_fast_rate_probability <- function(epsilon, m, log_growth, slack = Inf) {
  bound("fast_rate_probability", epsilon, m, log_growth = log_growth, slack = slack)
}

#' @rdname rs_relative_deviation
#' @export
rs_log_growth <- function(dimension, m) py_call("bounds.log_growth", dimension, m)

bound <- function(.name, ...) structure(py_call(paste0("bounds.", .name), ...), class = "rs_bound")

#' @export
print.rs_bound <- function(x, ...) {
  print(recipe("bounds.Bound", x$value, x$trivial, x$side))
  invisible(x)
}

bound_value <- function(x) if (inherits(x, "rs_bound")) x$value else x

#' The chance that a binomial count reaches its mean
#'
#' It exceeds 1/4 if `p > 1 / m`. So does the chance of at most the mean, if `p < 1 - 1 / m`.
#'
#' @param m,p The number of trials, and the chance of success in each.
#' @param side `"upper"` for at least the mean, or `"lower"` for at most.
#' @return A list: the `exact` chance, and the lower bounds `camp_paulson` and `bound`.
#' @examples
#' rs_binomial_tail(2, 0.501)
#' @export
rs_binomial_tail <- function(m, p, side = "upper") py_call("bounds.binomial_tail", m, p, side = side)

#' Bounds from stability
#'
#' `rs_hypothesis_set_bound()` bounds the expected loss of every hypothesis in a set that depends on the sample,
#' `rs_stability_bound()` that of a single stable fit, and `rs_margin_bound()` the error rate of a classifier from
#' its training mean of the margin loss. `rs_ridge_stability()` and `rs_svm_stability()` give the stability of those
#' fits, with no intercept. `rs_mcdiarmid()` bounds the chance that a function exceeds its mean by `epsilon`.
#'
#' @inheritParams rs_relative_deviation
#' @param loss The mean loss on the training rows.
#' @param stability The most that replacing one row changes a loss, or for `rs_margin_bound()` a score: a number, or
#'   an `rs_bound`.
#' @param complexity The D-Rademacher complexity: a number, or the result of [rs_dependent_rademacher()].
#' @param radius The most that the losses of two hypotheses of one set differ. Give it, `complexity` or both.
#' @param max_loss,max_norm,max_label,max_residual Limits on every loss, row's length, label and residual.
#' @param margin The score from which a correct answer has no loss.
#' @param alpha The penalty on the squared slopes, beside the sum of the losses.
#' @param change What happens to the row: `"replace"` or `"remove"`.
#' @param epsilon A positive number.
#' @param differences For each independent value, the most that changing it changes the function.
#' @return An `rs_bound`: see [rs_relative_deviation()].
#' @examples
#' rs_hypothesis_set_bound(0.1, 10000, stability = 1e-4, radius = 0.02)
#' gamma <- rs_ridge_stability(1000, 4000, max_norm = 1, max_label = 1)
#' rs_stability_bound(0.1, 4000, gamma, max_loss = gamma$trivial)
#' rs_margin_bound(0.1, 10000, rs_svm_stability(1000, max_norm = 1))
#' rs_mcdiarmid(0.1, rep(1 / 200, 200))
#' @export
rs_hypothesis_set_bound <- function(loss, m, stability, complexity = NULL, radius = NULL, max_loss = 1, delta = 0.05) {
  if (inherits(complexity, "rs_rademacher")) complexity <- do.call(recipe, c("bounds.Rademacher", complexity))
  bound(
    "hypothesis_set_bound", loss, m,
    stability = bound_value(stability), complexity = complexity, radius = radius, max_loss = max_loss, delta = delta
  )
}

#' @rdname rs_hypothesis_set_bound
#' @export
rs_stability_bound <- function(loss, m, stability, max_loss = 1, delta = 0.05) {
  bound("stability_bound", loss, m, stability = bound_value(stability), max_loss = max_loss, delta = delta)
}

#' @rdname rs_hypothesis_set_bound
#' @export
rs_margin_bound <- function(loss, m, stability, margin = 1, delta = 0.05) {
  bound("margin_bound", loss, m, stability = bound_value(stability), margin = margin, delta = delta)
}

#' @rdname rs_hypothesis_set_bound
#' @export
rs_ridge_stability <- function(alpha, m, max_norm, max_label, max_residual = NULL, change = "replace") {
  bound(
    "ridge_stability", alpha, m,
    max_norm = max_norm, max_label = max_label, max_residual = max_residual, change = change
  )
}

#' @rdname rs_hypothesis_set_bound
#' @export
rs_svm_stability <- function(alpha, max_norm, m = NULL, change = "replace") {
  bound("svm_stability", alpha, max_norm = max_norm, m = m, change = change)
}

#' @rdname rs_hypothesis_set_bound
#' @export
rs_mcdiarmid <- function(epsilon, differences) bound("mcdiarmid", epsilon, as_data(differences, "differences"))

#' Monte Carlo estimates of Rademacher complexity
#'
#' `rs_rademacher()` is for a fixed, finite set of hypotheses, and `rs_dependent_rademacher()` for a set that depends
#' on the sample.
#'
#' @param losses A matrix with a row for each observation and a column for each hypothesis. For
#'   `rs_dependent_rademacher()`, a function of two matrices, `train` and `rows`, that returns such a matrix: the losses
#'   on `rows` of the hypotheses that `train` allows.
#' @param data A numeric matrix or data frame that stands for the distribution.
#' @param m The size of a sample.
#' @param draws The number of random draws.
#' @param max_subsets The most calls of `losses` in a draw. With fewer than `choose(2 * m, m)` the estimate is low.
#' @param random_state A seed.
#' @return A list: the `value`, its `standard_error`, and whether the search was `exhaustive`.
#' @examples
#' rs_rademacher(cbind(c(0, 1, 1), c(1, 0, 1)))$value
#' rs_dependent_rademacher(function(train, rows) abs(rows - mean(train)), ppoints(50), m = 2)$value
#' @export
rs_rademacher <- function(losses, draws = 1000, random_state = 0) {
  found <- py_call("bounds.rademacher", as_table(losses, "losses"), draws = draws, random_state = random_state)
  structure(found, class = "rs_rademacher")
}

#' @rdname rs_rademacher
#' @export
rs_dependent_rademacher <- function(losses, data, m, draws = 30, max_subsets = 1000, random_state = 0) {
  found <- py_call(
    "bounds.dependent_rademacher", losses, as_table(data, "data"), m,
    draws = draws, max_subsets = max_subsets, random_state = random_state
  )
  structure(found, class = "rs_rademacher")
}

#' The prediction error of penalised least squares
#'
#' The labels are `x %*% coef` plus noise. `rs_ridge_error()` is the exact squared error of generalized ridge on new
#' rows, averaged over the noise, and `rs_realized_ridge_error()` that of one fit. `rs_lasso_error()` bounds the
#' in-sample error of least squares within an L1 ball.
#'
#' @param x The training rows. For an intercept, add a column of ones and give it no penalty.
#' @param coef,prior The true slopes, and those that the penalty shrinks towards.
#' @param noise The noise in each training label.
#' @param noise_std Its standard deviation.
#' @param alpha,penalty The strength, and a fixed penalty as in [rs_penalty()], on the slopes in their own units.
#' @param weights The rows' weights.
#' @param mean,cov Those of new rows. With neither, new rows are drawn from `x`.
#' @param m,n_features The numbers of rows and columns.
#' @param l1_norm The radius of the ball, which must hold the true slopes.
#' @param max_rms The largest root mean square of a column.
#' @return In turn: a list of the `total` and its parts `bias`, `variance` and `noise`; a number; an `rs_bound`.
#' @examples
#' x <- scale(mtcars[c("wt", "hp")])
#' unlist(rs_ridge_error(x, c(-4, -2), noise_std = 2, alpha = 3))
#' rs_realized_ridge_error(x, c(-4, -2), sin(1:32), noise_std = 2, alpha = 3)
#' rs_lasso_error(1e4, 1e6, l1_norm = 3, noise_std = 1)
#' @export
rs_ridge_error <- function(x, coef, noise_std, alpha, penalty = "ridge", prior = NULL, weights = NULL,
                           mean = NULL, cov = NULL) {
  on_ridge(
    "ridge_error", x, alpha, penalty, weights, list(coef = coef, prior = prior, mean = mean, cov = cov),
    noise_std = noise_std
  )
}

#' @rdname rs_ridge_error
#' @export
rs_realized_ridge_error <- function(x, coef, noise, noise_std, alpha, penalty = "ridge", prior = NULL, weights = NULL,
                                    mean = NULL, cov = NULL) {
  arrays <- list(coef = coef, noise = noise, prior = prior, mean = mean, cov = cov)
  on_ridge("realized_ridge_error", x, alpha, penalty, weights, arrays, noise_std = noise_std)
}

#' @rdname rs_ridge_error
#' @export
rs_lasso_error <- function(m, n_features, l1_norm, noise_std, max_rms = 1) {
  bound("lasso_error", m, n_features, l1_norm = l1_norm, noise_std = noise_std, max_rms = max_rms)
}

# Call a formula about a ridge fit. drop() lets a product such as x %*% coef stand for a vector.
on_ridge <- function(name, x, alpha, penalty, precisions, arrays, ...) {
  arrays <- Map(function(values, label) as_data(drop(values), label), arrays, names(arrays))
  fit <- list(X = as_table(x, "x"), alpha = alpha, penalty = as_penalty(penalty))
  do.call(py_call, c(paste0("bounds.", name), fit, arrays, list(sample_weight = as_data(precisions, "weights"), ...)))
}

#' The damage that one outlier does
#'
#' `rs_outlier_for_mean()` and `rs_outlier_for_std()` give the last of `m` values that multiplies the others' mean, or
#' standard deviation, by `1 + distortion`. `rs_outlier_damage()` gives what one more row does to a ridge fit, and
#' `rs_feature_outlier_limit()` its limit as the row goes to infinity. `rs_direct_shift()` bounds how far any row moves
#' a fit that is reweighted without safeguards, and `rs_indirect_shift()` how far it does so through the other weights.
#'
#' @inheritParams rs_ridge_error
#' @param y The labels of `x`.
#' @param row,label,weight The added row.
#' @param direction The way in which it goes to infinity.
#' @param second_moment,cross_moment The means of `outer(x, x)` and of `x * y` over new rows.
#' @param distortion The relative change.
#' @param m The number of values or rows, with the outlier.
#' @param mean,std Those of the other values.
#' @param harshness,weight_function As in [rs_ridge()].
#' @param least_eigenvalue At most the least eigenvalue of the weighted `crossprod(x)`.
#' @param mean_weight At most the mean robustness weight.
#' @param max_label The size of the largest other label.
#' @return `rs_outlier_damage()` and `rs_feature_outlier_limit()` return a list: the new `coef`, its `shift`, its
#'   change `per_label`, and the rises `training_error` and `test_error`. The two shifts are each an `rs_bound`.
#' @examples
#' rs_outlier_for_mean(0.2, 100, mean = 1)
#' rs_outlier_for_std(0.2, 100)
#' x <- cbind(one = 1, wt = mtcars$wt)
#' rs_outlier_damage(x, mtcars$mpg, row = c(1, 5), label = 999)$shift
#' rs_feature_outlier_limit(x, mtcars$mpg, direction = c(0, 1))$training_error
#' rs_direct_shift(alpha = 4, harshness = 0.5)
#' rs_indirect_shift(alpha = 4, m = 100, max_label = 3)
#' @export
rs_outlier_damage <- function(x, y, row, label, weight = 1, alpha = 0, penalty = "ridge", weights = NULL,
                              second_moment = NULL, cross_moment = NULL) {
  arrays <- list(y = y, row = row, second_moment = second_moment, cross_moment = cross_moment)
  named_damage(on_ridge("outlier_damage", x, alpha, penalty, weights, arrays, label = label, weight = weight), x)
}

#' @rdname rs_outlier_damage
#' @export
rs_feature_outlier_limit <- function(x, y, direction, alpha = 0, penalty = "ridge", weights = NULL,
                                     second_moment = NULL, cross_moment = NULL) {
  arrays <- list(y = y, direction = direction, second_moment = second_moment, cross_moment = cross_moment)
  named_damage(on_ridge("feature_outlier_limit", x, alpha, penalty, weights, arrays), x)
}

named_damage <- function(damage, x) {
  slopes <- c("coef", "shift", "per_label")
  damage[slopes] <- lapply(damage[slopes], function(values) setNames(c(values), colnames(x)))
  damage
}

#' @rdname rs_outlier_damage
#' @export
rs_outlier_for_mean <- function(distortion, m, mean) py_call("bounds.outlier_for_mean", distortion, m, mean = mean)

#' @rdname rs_outlier_damage
#' @export
rs_outlier_for_std <- function(distortion, m, mean = 0, std = 1) {
  py_call("bounds.outlier_for_std", distortion, m, mean = mean, std = std)
}

#' @rdname rs_outlier_damage
#' @export
rs_direct_shift <- function(alpha, harshness, weight_function = "rational", least_eigenvalue = 0, mean_weight = 0.25) {
  bound(
    "direct_shift", alpha, harshness,
    weight_function = weight_function, least_eigenvalue = least_eigenvalue, mean_weight = mean_weight
  )
}

#' @rdname rs_outlier_damage
#' @export
rs_indirect_shift <- function(alpha, m, max_label) bound("indirect_shift", alpha, m, max_label = max_label)
