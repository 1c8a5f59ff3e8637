# The job with fixest. Leverage, HC3 and the tests are matrix algebra, which is quicker than any package's.
suppressMessages(library(fixest))
data.table::setDTthreads(0)
setFixest_nthreads(0)
sales <- data.table::fread("d.csv", stringsAsFactors = TRUE)
right <- c(setdiff(names(sales), "y"), "I(x1^2)")
model <- feols(reformulate(right, "log(y)"), sales)
r <- residuals(model)
level <- fitted(model)
design <- model.matrix(model)
unscaled <- model$cov.iid / model$sigma2
hat <- rowSums(design * (design %*% unscaled))
data.table::set(sales, j = c("square", "cube", "spread"), value = list(level^2, level^3, r^2))
curved <- feols(reformulate(c(right, "square", "cube"), "log(y)"), sales)
print(c(
  hc3 = sqrt((unscaled %*% crossprod(design * (r / (1 - hat))) %*% unscaled)[2, 2]),
  reset = (model$ssr - curved$ssr) / (2 * curved$sigma2),
  bp = length(r) * r2(feols(reformulate(right, "spread"), sales), "r2"),
  skew = mean(r^3) / mean(r^2)^1.5,
  kurtosis = mean(r^4) / mean(r^2)^2,
  dw = sum(diff(r)^2) / sum(r^2),
  cook = max(hat * (r / (1 - hat))^2) / (ncol(design) * model$sigma2),
  vif = max(diag(solve(cov2cor(unscaled[-1, -1])))),
  mean = mean(exp(level) * mean(exp(r)))
))
