# Writes families.json. Run from the repository's root: Rscript tests/model/families.R
suppressMessages({library(MASS); library(survival); library(sandwich); library(robustbase); library(mgcv); library(jsonlite)})
read <- function(name) read.csv(paste0("residql/tables/data/", name, ".csv"), stringsAsFactors = TRUE)
for (name in c("hmda", "insurance", "quine", "boston", "menarche", "creditcard", "trees", "stackloss", "fatalities"))
  assign(name, read(name))
tight <- glm.control(1e-14, 200)
cases <- list()
add <- function(script, m, v = vcov(m), tolerance = 1e-6, ...) {
  b <- coef(m)
  cases[[length(cases) + 1]] <<- list(script = script, tolerance = tolerance, estimate = I(unname(b)),
                                      std_error = I(unname(sqrt(diag(v)))[seq_along(b)]), figures = list(...))
}

m <- glm(deny ~ pirat + lvrat + afam, binomial, hmda, control = tight)
s <- "fit deny ~ pirat + lvrat + afam on hmda using logistic"
add(s, m, aic = AIC(m), bic = BIC(m), r_squared = 1 - m$deviance / m$null.deviance)
add(paste0(s, ", hc3"), m, vcovHC(m, "HC3"))
add(paste0(s, ", cluster(floor(10000 * pirat + 0.5))"), m, vcovCL(m, floor(10000 * hmda$pirat + 0.5), type = "HC1"))
m <- glm(deny ~ pirat + offset(2 * lvrat), binomial, hmda, control = tight)
add("fit deny ~ pirat + offset(2 * lvrat) on hmda using logistic", m, r_squared = 1 - m$deviance / m$null.deviance)
m <- glm(Menarche / Total ~ Age, binomial, menarche, weights = Total, control = tight)
add("fit Menarche / Total ~ Age on menarche weights Total using logistic", m, aic = AIC(m))
m <- glm(I(medv > 25) ~ rm + lstat, binomial, boston, control = tight)
add("fit medv > 25 ~ rm + lstat on boston using logistic", m, aic = AIC(m))

m <- glm(Claims ~ Group + offset(log(Holders)), quasipoisson, insurance, control = tight)
add("fit Claims ~ Group + offset(log(Holders)) on insurance using poisson", m, r_squared = 1 - m$deviance / m$null.deviance)
m <- lm(log(Volume) ~ log(Girth) + offset(log(Height)), trees)
add("fit log(Volume) ~ log(Girth) + offset(log(Height)) on trees", m, sigma = sigma(m))
m <- rlm(I(Volume - Height) ~ Girth, trees, acc = 1e-12, maxit = 200)
add("fit Volume ~ Girth + offset(Height) on trees using huber", m)

m <- glm.nb(Days ~ Eth + Age, quine, control = glm.control(1e-13, 200))
s <- "fit Days ~ Eth + Age on quine using negbin"
add(s, m, theta = m$theta, aic = AIC(m))
add(paste0(s, ", hc0"), m, vcovHC(m, "HC0"))
m <- glm.nb(fatal ~ beertax + offset(log(pop)), fatalities, control = glm.control(1e-13, 200))
add("fit fatal ~ beertax + offset(log(pop)) on fatalities using negbin", m, theta = m$theta, aic = AIC(m))

exact <- survreg.control(rel.tolerance = 1e-13)
m <- survreg(Surv(medv, medv < 50) ~ rm + lstat, boston, dist = "gaussian", control = exact)
s <- "fit medv ~ rm + lstat on boston using censored(high = 50)"
add(s, m, sigma = m$scale, aic = AIC(m))
add(paste0(s, ", hc0"), m, sandwich(m))
m <- survreg(Surv(ifelse(medv <= 15, NA, pmin(medv, 30)), ifelse(medv >= 30, NA, pmax(medv, 15)), type = "interval2") ~ rm,
             boston, dist = "gaussian", control = exact)
add("derive y = min(max(medv, 15), 30) on boston; fit y ~ rm using censored(low = 15, high = 30)", m, sigma = m$scale, aic = AIC(m))
m <- survreg(Surv(medv, medv < 50) ~ rm + lstat, boston, dist = "lognormal", control = exact)
add("fit log(medv) ~ rm + lstat on boston using censored(high = 50)", m, sigma = m$scale, aic = AIC(m))

set.seed(1)
m <- lmrob(stack.loss ~ ., stackloss)
add("fit stack.loss ~ . on stackloss using mm", m, tolerance = 1e-3, sigma = m$scale)
m <- lmrob(log(medv) ~ rm + lstat, boston)
add("fit log(medv) ~ rm + lstat on boston using mm", m, tolerance = 1e-3, sigma = m$scale)

spent <- subset(creditcard, expenditure > 0)
chance <- glm(expenditure > 0 ~ income + owner, binomial, creditcard, control = tight)
m <- lm(log(expenditure) ~ income + owner, spent)
add("fit log(expenditure) ~ income + owner on creditcard using two_part", m, n = nrow(creditcard),
    aic = AIC(chance) + AIC(m) + 2 * sum(log(spent$expenditure)))
m <- glm(expenditure ~ income + owner, Gamma("log"), spent, control = tight)
add("fit expenditure ~ income + owner on creditcard using two_part(gamma), hc1", m, vcovHC(m, "HC1"))

m <- lm(Claims ~ Age, insurance, weights = Holders)
add("fit Claims ~ Age on insurance weights sampling(Holders)", m, vcovHC(m, "HC1"), r_squared = summary(m)$r.squared)
add("fit Claims ~ Age on insurance weights sampling(Holders) using hc3", m, vcovHC(m, "HC3"))
m <- glm(deny ~ afam, quasibinomial, hmda, weights = lvrat, control = tight)
add("fit deny ~ afam on hmda weights sampling(lvrat) using logistic", m, vcovHC(m, "HC1"))

lines <- vapply(cases, toJSON, "", auto_unbox = TRUE, digits = I(11))
writeLines(c("[", paste0(lines, c(rep(",", length(lines) - 1), "")), "]"), "tests/model/families.json")
