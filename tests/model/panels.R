# Writes panels.json. Run from the repository's root: Rscript tests/model/panels.R
suppressMessages({library(fixest); library(lme4); library(nlme); library(jsonlite)})
setFixest_notes(FALSE)
for (name in c("fatalities", "chickweight")) assign(name, read.csv(paste0("residql/tables/data/", name, ".csv")))

# An unbalanced panel of workers and firms, with gaps, singletons and workers who never have a count.
set.seed(1)
jobs <- expand.grid(year = 2001:2006, worker = 1:70)
jobs <- jobs[runif(420) < ifelse(jobs$worker %% 7, 0.85, 0.25), ]
n <- nrow(jobs)
jobs <- within(jobs, {
  firm <- paste0("f", (worker + 5 * rbinom(n, 3, 0.3)) %% 24); region <- worker %% 3
  x <- round(rnorm(n) + worker / 50, 2); z <- round(rnorm(n), 2); w <- sample(1:4, n, TRUE); kind <- sample(letters[1:3], n, TRUE)
  y <- round(exp(0.3 * x + sin(worker) + year / 1000 + rnorm(n, 0, 0.3)), 2); count <- rpois(n, exp(0.4 * x + 2 * sin(worker) - 1))
  treated <- as.numeric(worker %% 2 == 0)
})
jobs$x[c(3, 40)] <- NA; jobs$firm[17] <- NA

cases <- list()
add <- function(script, m, tolerance = 1e-6, ...) {
  linear <- m$method == "feols"
  figures <- list(n = nobs(m), ...)
  if (linear) figures <- c(figures, list(r_squared = r2(m, "r2")[[1]], adj_r_squared = r2(m, "ar2")[[1]]))
  if (linear && length(m$fixef_vars)) figures$within_r_squared <- r2(m, "wr2")[[1]]
  cases[[length(cases) + 1]] <<- list(script = script, tolerance = tolerance, estimate = I(unname(coef(m))),
    std_error = I(unname(c(se(m)))), p_value = if (linear) I(unname(c(pvalue(m)))) else I(list()), figures = figures)
}
ols <- function(formula, data = jobs, vcov = "iid", ...) feols(formula, data, vcov = vcov, fixef.tol = 1e-11, ...)
count <- function(formula, vcov, ...) fepois(formula, jobs, vcov = vcov, fixef.tol = 1e-11, glm.tol = 1e-12, ...)

f <- frate ~ beertax + unemp | state + year
s <- "fit frate ~ beertax + unemp | state + year on fatalities"
add(s, ols(f, fatalities))
for (kind in c("hc1", "hc2", "hc3")) add(paste(s, "using", kind), ols(f, fatalities, kind))
add(paste(s, "using cluster(state)"), ols(f, fatalities, ~state))
add(paste(s, "using cluster(state, year)"), ols(f, fatalities, ~state + year))
add("fit frate ~ beertax on fatalities using cluster(state, year)", ols(frate ~ beertax, fatalities, ~state + year))

f <- log(y) ~ x * z + kind | worker + firm + year
s <- "fit log(y) ~ x * z + kind | worker + firm + year on jobs"
add(s, ols(f))
add(paste(s, "weights w"), ols(f, weights = ~w))
add(paste(s, "weights sampling(w)"), ols(f, vcov = "hc1", weights = ~w))
add(paste(s, "weights w using cluster(firm)"), ols(f, vcov = ~firm, weights = ~w))
add(paste(s, "using cluster(worker, firm)"), ols(f, vcov = ~worker + firm))
add(paste(s, "using cluster(region:firm)"), ols(f, vcov = ~region^firm))
add(paste(s, "weights frequency(w) using cluster(worker)"), ols(f, jobs[rep(1:n, jobs$w), ], ~worker))
add("fit y ~ x + kind on jobs using cluster(region, year)", suppressWarnings(ols(y ~ x + kind, vcov = ~region + year)))
add("fit y ~ x + x^2 | worker + region:year on jobs", ols(y ~ x + I(x^2) | worker + region^year))
add("fit y ~ x | worker + year on jobs using cluster(floor(worker / 3))", ols(y ~ x | worker + year, vcov = ~I(floor(worker / 3))))
add("fit y ~ treated:factor(year, base = 2003) | worker + year on jobs", ols(y ~ i(year, treated, 2003) | worker + year))
add("fit count ~ x + z | worker + year on jobs using poisson, hc1", count(count ~ x + z | worker + year, "hc1"), 1e-5)
add("fit count ~ x + offset(z) | worker + firm on jobs weights w using poisson, cluster(worker)",
    count(count ~ x | worker + firm, ~worker, offset = ~z, weights = ~w), 1e-5)

# Bell and McCaffrey's errors and degrees of freedom, from their definition.
corrected <- function(m, g, term) {
  X <- model.matrix(m)[, !is.na(coef(m))]; B <- solve(crossprod(X)); M <- diag(nrow(X)) - X %*% B %*% t(X)
  U <- sapply(unique(g), function(own) {
    e <- eigen(M[g == own, g == own], TRUE); root <- ifelse(e$values > 1e-9, 1 / sqrt(abs(e$values)), 0)
    replace(numeric(nrow(X)), g == own, e$vectors %*% (root * t(e$vectors)) %*% X[g == own, ] %*% B[, term])
  })
  values <- eigen(t(U) %*% M %*% U, TRUE)$values
  df <- sum(values)^2 / sum(values^2); error <- sqrt(sum((resid(m) %*% U)^2))
  list(std_error = error, p_value = 2 * pt(-abs(coef(m)[[term]]) / error, df))
}
fatalities$d <- with(fatalities, (state %in% c("al", "az", "ar")) * (year > 1984))
few <- corrected(lm(frate ~ d + state + factor(year), fatalities), fatalities$state, "d")

m <- feols(frate ~ beertax * unemp | state + year, fatalities)
chicks <- lmer(weight ~ time + (1 | chick), chickweight)
levels <- as.data.frame(ranef(chicks))
test <- function(formula) unlist(anova(lme(formula, chickweight, ~ 1 | chick), Terms = 2)[c("denDF", "F-value")], use.names = FALSE)
write_json(list(jobs = as.list(jobs), cases = cases, few = few, fixef = unname(unlist(fixef(m))),
                ranef = levels$condval, condsd = levels$condsd, fitted = unname(fitted(chicks))[c(2, 40, 300)],
                within_f = test(weight ~ time), between_f = test(weight ~ factor(diet))),
           "tests/model/panels.json", digits = 12, auto_unbox = TRUE, na = "null")
