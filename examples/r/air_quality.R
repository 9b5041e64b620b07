# Ordinary and robust answers on R's air-quality data, after a sensor writes -9999.
# Usage: robuststat-r air_quality.R [number of bad readings]
library(robuststat)

bad <- as.integer(c(commandArgs(TRUE), 3)[[1]])
clean <- na.omit(airquality)
dirty <- clean
dirty$Temp[seq_len(bad) * 7] <- -9999

print(rs_describe(dirty[c("Ozone", "Wind", "Temp")]), digits = 3)
fit <- rs_lm(log(Ozone) ~ Temp + Wind, dirty)
print(rbind(
  "lm, clean" = coef(lm(formula(fit), clean)), "lm, dirty" = coef(lm(formula(fit), dirty)), "rs_lm, dirty" = coef(fit)
), digits = 3)
print(rs_downweighted(fit)[c("robustness_weight", "reason")], digits = 2)
