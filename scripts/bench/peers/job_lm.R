# The job with lm, lmtest and sandwich.
data.table::setDTthreads(0)
sales <- data.table::fread("d.csv", stringsAsFactors = TRUE)
model <- lm(log(y) ~ . + I(x1^2), sales)
r <- residuals(model)
print(c(
  hc3 = sqrt(sandwich::vcovHC(model)[2, 2]),
  lmtest::resettest(model)$statistic,
  lmtest::bptest(model)$statistic,
  skew = mean(r^3) / mean(r^2)^1.5,
  kurtosis = mean(r^4) / mean(r^2)^2,
  dw = sum(diff(r)^2) / sum(r^2),
  cook = max(cooks.distance(model)),
  vif = max(diag(solve(cov2cor(vcov(model)[-1, -1])))),
  mean = mean(exp(fitted(model)) * mean(exp(r)))
))
