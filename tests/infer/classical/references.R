# Writes references.json. Run from the repository's root: Rscript tests/infer/classical/references.R
suppressMessages({library(lmtest); library(car); library(nortest); library(sandwich)})
table_of <- function(name) read.csv(file.path("residql/tables/data", paste0(name, ".csv")), stringsAsFactors = TRUE)
lines <- character()
put <- function(script, statistic, p, df = numeric()) {
  numbers <- function(x) paste(sprintf("%.12g", x), collapse = ", ")
  lines <<- c(lines, sprintf('["%s", %s, [%s], %s]', script, numbers(statistic), numbers(df), numbers(p)))
}
put_test <- function(script, t) put(script, t$statistic, t$p.value, t$parameter)
put_f <- function(script, a) put(script, a$F[2], a$`Pr(>F)`[2], c(a$Df[2], a$Res.Df[2]))
put_chi <- function(script, x, df) put(script, x, pchisq(x, df, lower.tail = FALSE), df)

battery <- function(fit, formula, name, by, weights = function(d) rep(1, nrow(d))) {
  d <- table_of(name)
  d <- d[complete.cases(d[all.vars(formula)]), ]
  d$w <- weights(d)
  environment(formula) <- environment()
  m <- lm(formula, d, weights = w)
  X <- model.matrix(m); y <- model.response(model.frame(m)); n <- nrow(X); w <- d$w
  e <- resid(m) * sqrt(w); z <- d[[by]]
  whitened <- lm(I(y * sqrt(w)) ~ 0 + I(X * sqrt(w)))
  s <- function(test, vs = FALSE) paste0(fit, "; test ", test, if (vs) paste(" vs", by))
  on_squares <- function(script, Z) { a <- lm(e^2 ~ Z); put_chi(script, n * summary(a)$r.squared, a$rank - 1) }
  on_squares(s("breusch_pagan"), X)
  on_squares(s("breusch_pagan", TRUE), z)
  on_squares(s("breusch_pagan vs fitted"), fitted(m))
  on_squares(s("white"), cbind(X, do.call(cbind, lapply(seq_len(ncol(X)), function(j) X * X[, j]))))
  f <- fitted(m)
  put_f(s("reset"), anova(lm(y ~ 0 + X, weights = w), lm(y ~ 0 + X + I(f^2) + I(f^3), weights = w)))
  put_f(s("reset", TRUE), anova(lm(y ~ 0 + X, weights = w), lm(y ~ 0 + X + z + I(z^2) + I(z^3), weights = w)))
  for (vs in c(FALSE, TRUE)) {
    at <- if (vs) order(z) else seq_len(n)
    sorted <- lm(I((y * sqrt(w))[at]) ~ 0 + I((X * sqrt(w))[at, ]))
    if (name != "duncan") put_test(s("goldfeld_quandt", vs), gqtest(sorted, alternative = "two.sided"))
    put_test(s("durbin_watson", vs), dwtest(sorted, iterations = 200))
    put_test(s("breusch_godfrey(9)", vs), bgtest(sorted, 9))
    put_test(s("ljung_box(9)", vs), within.list(Box.test(e[at], 9, "Ljung"), p.value <- pchisq(statistic, 9, lower.tail = FALSE)))
    a <- sum(e > 0); b <- n - a
    runs <- (length(rle(e[at] > 0)$lengths) - 1 - 2 * a * b / n) / sqrt(2 * a * b * (2 * a * b - n) / (n^2 * (n - 1)))
    put(s("runs", vs), runs, 2 * pnorm(-abs(runs)))
  }
  put_test(s("shapiro_wilk"), shapiro.test(e))
  put_test(s("anderson_darling"), ad.test(e))
  u <- (e - mean(e)) / sqrt(mean((e - mean(e))^2))
  put_chi(s("jarque_bera"), n / 6 * (mean(u^3)^2 + (mean(u^4) - 3)^2 / 4), 2)
  o <- outlierTest(m, cutoff = Inf, n.max = 1)
  put(s("outlier"), o$rstudent, min(o$bonf.p, 1, na.rm = TRUE), df.residual(m) - 1)
  groups <- factor(apply(X, 1, paste, collapse = " "))
  if (nlevels(groups) < n - 3) put_f(s("lack_of_fit"), anova(lm(y ~ 0 + X, weights = w), lm(y ~ groups, weights = w)))
  profile <- function(l) as.numeric(logLik(lm(I((y^l - 1) / l) ~ 0 + X, weights = w))) + (l - 1) * sum(log(y))
  put_chi(s("box_cox"), 2 * (optimize(profile, c(-3, 3), maximum = TRUE, tol = 1e-9)$objective - profile(1)), 1)
}
battery("fit dist ~ speed on cars", dist ~ speed, "cars", "speed")
battery("fit dist ~ speed on cars weights 1/speed", dist ~ speed, "cars", "speed", function(d) 1 / d$speed)
battery("fit mpg ~ 0 + wt + qsec on mtcars", mpg ~ 0 + wt + qsec, "mtcars", "gear")
battery("fit Ozone ~ Wind + Temp on airquality", Ozone ~ Wind + Temp, "airquality", "Temp")
battery("fit prestige ~ income * type on duncan", prestige ~ income * type, "duncan", "education")
writeLines(c("[", paste0(lines, c(rep(",", length(lines) - 1), "")), "]"), "tests/infer/classical/references.json")
