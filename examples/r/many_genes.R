# One regression for each of 20,000 simulated genes, with a corrupt reading in each. The first 1,000 respond.
library(robuststat)

set.seed(1)
samples <- data.frame(group = gl(2, 20, labels = c("control", "treated")), batch = gl(4, 1, 40))
responds <- seq_len(20000) <= 1000
genes <- 2 * outer(responds, samples$group == "treated") + rnorm(20000 * 40) # a row for each gene
genes[cbind(seq_len(20000), sample(40, 20000, replace = TRUE))] <- 1000

fits <- rs_fit_many(t(genes) ~ group + batch, samples)
print(table(responds, found = fits$q.value[, "grouptreated"] < 0.05))
