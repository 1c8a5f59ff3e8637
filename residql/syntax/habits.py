"""Recognises a line of R, Stata or Python, and says what to type instead."""

import re
from collections.abc import Callable

from residql.syntax.printer import quoted_text

_NAME = r"[^\W\d][\w.]*"
_STRING = r"""(?:"[^"]*"|'[^']*')"""
_LONGEST = 300

LEAVING = frozenset({"quit", "exit", "quit()", "exit()", "q()", ":q", "\\q"})

_INSTEAD = {
    word: ours
    for words, ours in {
        "lm ols OLS regress reg model": "fit y ~ x on TABLE",
        "glm GLM poisson": "fit y ~ x on TABLE using poisson",
        "logit Logit logistic probit Probit LogisticRegression": "fit y ~ x on TABLE using logistic",
        "glm.nb nbreg negativebinomial NegativeBinomial fenegbin": "fit y ~ x on TABLE using negbin",
        "tobit Tobit censReg survreg intreg": "fit y ~ x on TABLE using censored(low = 0)",
        "twopm churdle hurdle": "fit log(y) ~ x on TABLE using two_part",
        "rlm RLM rreg": "fit y ~ x on TABLE using huber",
        "lmrob robreg": "fit y ~ x on TABLE using mm",
        "prais GLSAR corAR1 cochrane.orcutt": "fit y ~ x on TABLE using ar1",
        "reghdfe areg feols felm plm PanelOLS": "fit y ~ x | firm + year on TABLE",
        "ppmlhdfe fepois xtpoisson": "fit y ~ x | firm + year on TABLE using poisson",
        "lme lmer mixed mixedlm xtreg": "fit y ~ x on TABLE using random(g)",
        "svyglm svyset svydesign": "fit y ~ x on TABLE weights sampling(w)",
        "fixef ranef": "show groups",
        "xtset pdata.frame panel": "time year by firm",
        "tsset ts tsibble": "time COLUMN",
        "tsappend get_forecast": "forecast 12",
        "esttab estout etable outreg outreg2 stargazer modelsummary msummary texreg screenreg huxreg tab_model "
        "summary_col Stargazer": 'show coefficients of a, b to "table.tex"',
        "eststo estimates": "fit y ~ x as NAME",
        "vcov cov_params": "show vcov",
        "coefplot modelplot": "plot coefficients",
        "marginsplot plot_predictions ggpredict visreg allEffects": "plot effect vs x by g",
        "lincom nlcom deltaMethod t_test": "estimate a - b",
        "testparm linearHypothesis waldtest wald wald_test f_test": "test a = b",
        "emmeans lsmeans TukeyHSD glht pwcompare pairwise.t.test pairwise_tukeyhsd": "contrast g",
        "invest inverse.predict calibrate": "solve x at y = 10",
        "saveRDS dump": 'save to "model.rqm"',
        "readRDS": 'load "model.rqm"',
        "vcovCL": "refit using cluster(g)",
        "gam": "fit y ~ smooth(x) on TABLE",
        "gls hetregress": "fit y ~ x on TABLE using variance(x)",
        "wls WLS": "fit y ~ x on TABLE weights w",
        "newey NeweyWest": "refit using hac(4)",
        "coeftest vcovHC": "refit using hc3",
        "update": "refit . ~ . + z",
        "summary coef confint params AIC BIC": "show model",
        "summarize summarise sum su codebook str info glimpse names": "describe TABLE",
        "head list print View browse": "show TABLE",
        "ls data sysuse": "show tables",
        "anova Anova anova_lm": "show anova",
        "vif": "show vif",
        "resid residuals rstandard rstudent hatvalues cooks.distance fitted": "show residuals",
        "dfbeta dfbetas": "show dfbetas",
        "bptest ncvTest hettest het_breuschpagan": "test breusch_pagan",
        "imtest het_white": "test white",
        "resettest ovtest": "test reset",
        "dwtest dwatson": "test durbin_watson",
        "bgtest bgodfrey": "test breusch_godfrey(1)",
        "shapiro.test shapiro swilk": "test shapiro_wilk",
        "boxcox": "fit boxcox(y) ~ x",
        "estat check_model": "check residuals",
        "qqnorm qqplot qqPlot qnorm": "plot qq",
        "rvfplot": "plot residuals",
        "avplot avplots avPlots": "plot added",
        "hist histogram": "plot data x",
        "scatter twoway ggplot": "plot data y vs x",
        "margins avg_slopes avg_comparisons marginaleffects get_margeff": "explain",
        "step stepAIC stepwise": "improve",
        "gen generate egen mutate let set": "derive z = x^2",
        "read.csv read_csv read.table fread read_excel read_parquet insheet read open": 'load "data.csv"',
        "data.frame DataFrame tibble input": "table t: x = 1..3, y = [2, 4, 7]",
        "write.csv to_csv export": 'predict to "out.csv"',
        "subset filter keep drop": "fit y ~ x where x > 0",
    }.items()
    for word in words.split()
}


def translation(line: str) -> str | None:
    """A hint for a line that starts with no statement of ours."""
    line = re.split(r"\s#", line[:_LONGEST])[0].strip()
    if line.startswith(("//", "/*", "*", "--", "%")):
        return "a comment starts with #"
    if line.startswith("?"):
        return _write(f"help {line.lstrip('? ')}".strip())
    if line in LEAVING:
        return "a script ends at its last line; at the prompt, type `quit` on a line of its own"
    if re.match(r"(library|require|from)\b|import (?!delimited|excel)", line):
        return "there is nothing to import: every statement is built in"
    assigned = re.fullmatch(rf"(?:{_NAME}\$)?({_NAME}) *(?:<-|=(?!=)) *(.+)", line)
    target, value = assigned.groups() if assigned else (None, line)
    readers: tuple[Callable[[str], str | None], ...] = (_model_call, _regress, _file_read)
    if statement := next(filter(None, (read(value) for read in readers)), None):
        return _write(f"{statement} as {target}" if target else statement)
    if made := re.fullmatch(rf"gen(?:erate)? +({_NAME} *=.+)", line):
        return _write(f"derive {made[1]}")
    if ours := _by_family(value) or _familiar(value):
        return f"the nearest statement is `{ours}`"
    if "~" in value and not re.search("[\"',]", value):
        return _write(f"fit {value} as {target}" if target else f"fit {value}")
    return f"to add a column, write `derive {target} = {_plain(value)}`" if target else None


def _write(statement: str) -> str:
    return f"write `{statement}`"


def _plain(code: str) -> str:
    """Without the prefixes that name a table or a library."""
    return re.sub(rf"\b(?:{_NAME}\$|np\.)", "", code).strip()


def _familiar(code: str) -> str | None:
    first = re.match(rf"(?:\w+::)?({_NAME})(?: *$| *[(,]| +[^\s~])", code)
    if not first or ("~" in code and re.match(rf"{_NAME}(\([^~]*\))? *~", code)):
        return None
    return _INSTEAD.get(first[1]) or _INSTEAD.get(first[1].rpartition(".")[2])


def _by_family(code: str) -> str | None:
    """A `glm` or an `xtreg` is a different model according to its options."""
    if re.match(r"xtreg .*, *fe\b", code):
        return _INSTEAD["reghdfe"]
    if re.match(r"(?:\w+\.)*glm\b.*famil.*\b(?:quasi)?binomial", code, re.IGNORECASE):
        return _INSTEAD["logit"]
    if re.match(r"(?:\w+\.)*glm\b.*famil.*\bgamma", code, re.IGNORECASE):
        return "fit y ~ x on TABLE using gamma"
    return None


def _model_call(code: str) -> str | None:
    """Only a formula and a table are translated, since leaving out any other argument would change the model."""
    call = re.fullmatch(
        rf"""(?:\w+\.)*(?:lm|ols)\( *(?:formula *= *)?["']?([^"'=~]+~[^"'=]+?)["']?"""
        rf"(?: *, *(?:data *= *)?({_NAME}))? *\)(?:\.fit\(\))?",
        code,
    )
    if not call or call[1].count("(") != call[1].count(")") or "," in re.sub(r"\(.*\)", "", call[1]):
        return None
    formula = re.sub(r"\bC\(", "factor(", _plain(call[1]))
    return f"fit {formula} on {call[2]}" if call[2] else f"fit {formula}"


def _regress(code: str) -> str | None:
    command = re.fullmatch(
        r"reg(?:ress)? +(\w+)((?: +(?!i[fn]\b)[\w.#]+)+)(?: +if +([^,]+?))?"
        r"(?: *, *(?:(r|robust|vce\(robust\))|(?:vce\(cluster +|cluster\()(\w+)\)))?",
        code,
    )
    if not command:
        return None
    response, predictors, condition, robust, cluster = command.groups()
    terms = re.sub(r"\bc\.", "", re.sub(r"\bi\.(\w+)", r"factor(\1)", " + ".join(predictors.split())))
    where = " where " + re.sub(r" *\| *", " or ", re.sub(" *& *", " and ", condition)) if condition else ""
    using = " using hc1" if robust else f" using cluster({cluster})" if cluster else ""
    return f"fit {response} ~ {terms.replace('##', ' * ').replace('#', ':')}{where}{using}"


def _file_read(code: str) -> str | None:
    call = re.fullmatch(rf"(?:(?:\w+[.:]+)?f?read[\w.]*\(|import \w+ (?:using )?|insheet using )({_STRING})\)?", code)
    return f"load {quoted_text(call[1][1:-1])}" if call else None
