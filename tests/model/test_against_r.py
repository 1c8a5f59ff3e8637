"""Every estimator and kind of standard error, against R 4.5 with MASS, nlme, mgcv, sandwich and car."""

import pytest
from support import by_term, last

WEIGHTED = "fit mpg ~ wt + hp on mtcars weights 1/disp"  # m <- lm(mpg ~ wt + hp, mtcars, weights = 1/disp)

pytestmark = pytest.mark.usefixtures("any_blocks")


def values(fit, field="estimate"):
    return list(by_term(fit, field).values())


def test_weighted_least_squares():
    fit = last(WEIGHTED)
    assert values(fit) == pytest.approx([40.046625651, -4.6424569761, -0.034427594351], rel=1e-9)
    assert values(fit, "std_error") == pytest.approx([1.6277044939, 0.79163975695, 0.011745947775], rel=1e-9)
    figures = [fit[name] for name in ("sigma", "r_squared", "adj_r_squared", "f_statistic", "aic", "bic")]
    expected = [0.21653485971, 0.82019681755, 0.80779659807, 66.143733898, 166.85648699, 172.71943061]
    assert figures == pytest.approx(expected, rel=1e-9)
    # quantile(weighted.residuals(m))
    quartiles = [-0.34341523448, -0.15287386238, -0.032413378832, 0.092041796952, 0.5467305412]
    assert fit["residual_quartiles"] == pytest.approx(quartiles, rel=1e-9)


@pytest.mark.parametrize(
    ("method", "errors"),
    [
        ("hc0", [2.0140772008, 0.62157911014, 0.0083276598246]),  # vcovHC(m, "HC0")
        ("hc1", [2.1156903419, 0.65293868554, 0.0087478024451]),
        ("hc2", [2.1677435379, 0.6817117795, 0.0095335426632]),
        ("hc3", [2.3355967891, 0.75210061469, 0.011031763866]),
        ("cluster(qsec)", [2.09716931932, 0.64120196904, 0.008848772355]),  # vcovCL(m, ~qsec, type = "HC1")
        ("hac(3)", [1.7878644667, 0.63813596743, 0.0086596486456]),  # NeweyWest(m, 3, prewhite = F, adjust = T)
    ],
)
def test_sandwich_errors(method, errors):
    assert values(last(f"{WEIGHTED} using {method}"), "std_error") == pytest.approx(errors, rel=1e-9)


def test_the_overall_test_follows_robust_errors():
    # waldtest(m, vcov = vcovHC(m, "HC3"))
    assert last(f"{WEIGHTED} using hc3")["f_statistic"] == pytest.approx(39.461782415, rel=1e-9)


def test_gamma():
    # m <- glm(mpg ~ wt + hp, Gamma("log"), mtcars); AIC(m); vcovHC(m)
    fit = last("fit mpg ~ wt + hp on mtcars using gamma")
    assert values(fit) == pytest.approx([3.825870596, -0.1969867715, -0.0015601056999], rel=1e-7)
    assert values(fit, "std_error") == pytest.approx([0.071138401218, 0.028153615235, 0.00040177890716], rel=1e-7)
    assert [fit["aic"], fit["r_squared"]] == pytest.approx([145.27526501, 0.86540334836], rel=1e-7)
    robust = last("fit mpg ~ wt + hp on mtcars using gamma, hc3")
    assert values(robust, "std_error") == pytest.approx([0.10151833597, 0.040997479745, 0.0004655241537], rel=1e-7)


def test_poisson():
    # glm(stations ~ mag + depth, quasipoisson, quakes, weights = 1/mag)
    fit = last("fit stations ~ mag + depth on quakes weights 1/mag using poisson")
    assert values(fit) == pytest.approx([-2.2600784733, 1.2006125315, 0.00030542105812], rel=1e-7)
    assert values(fit, "std_error") == pytest.approx([0.10232910159, 0.020450376175, 4.366195498e-05], rel=1e-7)
    assert fit["aic"] is None


def test_poisson_with_clusters():
    # vcovCL(glm(weight ~ time + diet, quasipoisson, chickweight), ~chick, type = "HC1")
    errors = values(last("fit weight ~ time + diet on chickweight using poisson, cluster(chick)"), "std_error")
    assert errors[:3] == pytest.approx([0.047758841622, 0.0024682341589, 0.094057139127], rel=1e-7)


@pytest.mark.parametrize(
    ("clauses", "estimates", "errors"),
    [  # m <- rlm(time ~ dist + climb, hills, acc = 1e-12, maxit = 500); summary(m); sandwich(m)
        ("using huber", [-9.6065806326, 6.5507262422, 0.0082957500596], [1.7545760367, 0.2451370633, 0.00083631592]),
        (
            "using huber, hc0",
            [-9.6065806326, 6.5507262422, 0.00829575006],
            [2.1988895824, 0.14826922722, 0.00175892625],
        ),
        (
            "using huber weights 1/dist^2",
            [-3.99987714, 5.78921855, 0.00790058008],
            [1.5616667, 0.42730385, 0.0012018214],
        ),
    ],
)
def test_huber(clauses, estimates, errors):
    fit = last(f"fit time ~ dist + climb on hills {clauses}")
    assert values(fit) == pytest.approx(estimates, rel=1e-6)
    assert values(fit, "std_error") == pytest.approx(errors, rel=1e-6)


def test_variance():
    # gls(mpg ~ wt + hp, mtcars, weights = varComb(varExp(form = ~wt), varExp(form = ~qsec)), method = "ML")
    fit = last("fit mpg ~ wt + hp on mtcars using variance(wt, qsec)")
    assert values(fit) == pytest.approx([35.940027992, -3.6748886028, -0.02877062887], rel=1e-6)
    assert values(fit, "std_error") == pytest.approx([1.5738539514, 0.54522909322, 0.0069085181778], rel=1e-6)
    assert list(fit["facts"].values()) == pytest.approx([-0.038913106155, 0.12615054286], rel=1e-5)
    assert fit["aic"] == pytest.approx(158.46391767, rel=1e-8)


def test_variance_by_group():
    # gls(weight ~ time, chickweight, weights = varIdent(form = ~1 | diet), method = "ML")
    fit = last("fit weight ~ time on chickweight using variance(diet)")
    assert [*values(fit), fit["aic"]] == pytest.approx([28.660591554, 9.0368291761, 5837.8560327], rel=1e-6)


def test_random_intercept():
    # m <- lme(weight ~ time * diet, chickweight, random = ~1 | chick); AIC(update(m, method = "ML"))
    fit = last("fit weight ~ time * diet on chickweight using random(chick)")
    assert values(fit)[:4] == pytest.approx([31.514315335, 6.711478168, -2.8807198123, -13.263990119], rel=1e-6)
    assert values(fit, "std_error")[:3] == pytest.approx([6.1163248742, 0.25837611458, 10.547902041], rel=1e-6)
    tails = [3.6464561496e-07, 0.21491936583, 1.149872243e-05]  # on 524, 46 and 524 degrees of freedom
    assert [values(fit, "p_value")[at] for at in (0, 3, 5)] == pytest.approx(tails, rel=1e-5)
    figures = [fit["facts"]["SD between groups"], fit["sigma"], fit["aic"]]
    assert figures == pytest.approx([23.360641783, 25.363510564, 5508.0167374], rel=1e-6)


def test_additive_model():
    # gam(medv ~ crim + s(lstat, bs = "cr", k = 20) + s(rm, bs = "cr", k = 20), method = "REML")
    fit = last("fit medv ~ crim + smooth(lstat) + smooth(rm) on boston")
    assert [smooth["df"] for smooth in fit["smooths"]] == pytest.approx([6.2275588214, 6.6977552657], rel=1e-5)
    found = [by_term(fit)["crim"], by_term(fit, "std_error")["crim"], fit["sigma"]]
    assert found == pytest.approx([-0.14573605458, 0.024805076342, 4.1533914335], rel=1e-6)


def test_box_cox_lambda():
    # powerTransform(lm(dist ~ speed, cars))
    assert last("fit boxcox(dist) ~ speed on cars")["box_cox_lambda"] == pytest.approx(0.4306, abs=1e-5)


def test_likelihood_counts_the_jacobian():
    # AIC(lm(log(dist) ~ speed + I(speed^2), cars)) + 2 * sum(log(cars$dist)), whatever the log's base or units
    for left in ("log(dist)", "log10(dist)", "3 - 2 * log2(dist / 7)"):
        assert last(f"fit {left} ~ speed + speed^2 on cars")["aic"] == pytest.approx(412.780627364, rel=1e-10)
