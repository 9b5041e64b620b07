# One regression for each of 2,000 simulated genes, with a corrupt reading in each. The first 100 respond to the dose.
library(robuststat)

set.seed(1)
dose <- rep(0:3, each = 10)
expression <- outer(dose, rep(c(1, 0), c(100, 1900))) + rnorm(40 * 2000)
expression[cbind(sample(40, 2000, replace = TRUE), 1:2000)] <- 1000

fits <- rs_fit_many(cbind(dose), expression)
print(table(responds = 1:2000 <= 100, found = fits$q.value[, "dose"] < 0.05))
