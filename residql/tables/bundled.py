"""The tables that need no `load`."""

from functools import cache
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from residql.tables.table import Table


class Bundled(NamedTuple):
    about: str
    citation: str
    example: str
    x_and_y: tuple[str, str] | None = None


BUNDLED = MappingProxyType(
    {
        "airpassengers": Bundled(
            "Thousands of international airline passengers each month, 1949 to 1960",
            "Box and Jenkins (1976), Time Series Analysis, Series G",
            "fit log(passengers) ~ date + month(date) on airpassengers",
            ("date", "passengers"),
        ),
        "airquality": Bundled(
            "Daily ozone and weather in New York, May to September 1973, with gaps",
            "New York State Department of Conservation and National Weather Service; Chambers et al. (1983)",
            "fit log(Ozone) ~ Solar.R + Wind + Temp on airquality",
        ),
        "anscombe": Bundled(
            "Four constructed pairs that share one fitted line and little else",
            "Anscombe (1973), American Statistician 27, 17-21",
            "fit y2 ~ x2 on anscombe",
        ),
        "boston": Bundled(
            "Median home values in 506 Boston tracts, capped at 50. The column `b` is left out",
            "Harrison and Rubinfeld (1978), Journal of Environmental Economics and Management 5, 81-102, via UCI",
            "fit medv ~ crim + rm + tax + lstat on boston",
        ),
        "cars": Bundled(
            "Speed (mph) and stopping distance (ft) of 50 cars in the 1920s",
            "Ezekiel (1930), Methods of Correlation Analysis",
            "fit dist ~ speed on cars",
            ("speed", "dist"),
        ),
        "chickweight": Bundled(
            "Repeated weighings (g) of 50 chicks on four diets",
            "Crowder and Hand (1990), Analysis of Repeated Measures",
            "fit weight ~ time + diet on chickweight using cluster(chick)",
        ),
        "cps1985": Bundled(
            "Hourly wages of 534 US workers in 1985",
            "US Current Population Survey; Berndt (1991), via StatLib",
            "fit log(wage) ~ education + experience + experience^2 + gender on cps1985",
        ),
        "creditcard": Bundled(
            "Monthly card spending ($) of 1,319 applicants, a quarter of whom spent nothing. Income is in $10,000s",
            "Greene (2003), Econometric Analysis",
            "fit log(expenditure) ~ income + age + owner on creditcard using two_part",
        ),
        "duncan": Bundled(
            "Prestige, income and education of 45 US occupations in 1950",
            "Duncan (1961), in Reiss (ed.), Occupations and Social Status, Table VI-1",
            "fit prestige ~ income + education + type on duncan",
        ),
        "faithful": Bundled(
            "Minutes of eruption and of waiting at the Old Faithful geyser",
            "Härdle (1991); Azzalini and Bowman (1990), Applied Statistics 39, 357-365",
            "fit waiting ~ eruptions on faithful",
        ),
        "fatalities": Bundled(
            "Road deaths in 48 US states, each year from 1982 to 1988. `frate` is deaths per 10,000 people",
            "Ruhm (1996), Journal of Health Economics 15, 435-454; Stock and Watson (2007)",
            "fit frate ~ beertax | state + year on fatalities using cluster(state)",
        ),
        "florida": Bundled(
            "Presidential votes by Florida county in 2000, before certification. Row 50 is Palm Beach",
            "Adams and Fastnow (2000), A note on the voting irregularities in Palm Beach, FL",
            "fit log(buchanan) ~ log(bush) on florida without rows 50",
            ("bush", "buchanan"),
        ),
        "health": Bundled(
            "US health spending in billions of dollars, by years since 1994",
            "US Centers for Medicare and Medicaid Services, national health expenditure",
            "fit spending ~ years on health",
            ("years", "spending"),
        ),
        "hills": Bundled(
            "Record times (minutes) in 35 Scottish hill races. Knock Hill's is probably an hour too long",
            "Atkinson (1986), Statistical Science 1, 397-402",
            "fit time ~ dist + climb on hills",
        ),
        "hmda": Bundled(
            "Whether each of 2,380 Boston mortgage applications was denied, with its payment and loan ratios",
            "Munnell et al. (1996), American Economic Review 86, 25-53",
            "fit deny ~ pirat + lvrat + afam + phist on hmda using logistic",
        ),
        "insurance": Bundled(
            "Car insurance claims and policy holders in 64 groups, by district, engine size and age",
            "Baxter, Coutts and Ross (1980)",
            "fit Claims ~ Group + Age + offset(log(Holders)) on insurance using poisson",
        ),
        "lakehuron": Bundled(
            "The level of Lake Huron (ft), each year from 1875 to 1972",
            "Brockwell and Davis (1991), Time Series: Theory and Methods",
            "fit level ~ year on lakehuron using ar1",
        ),
        "lemonade": Bundled(
            "A lemonade stand's daily temperature (°C), passers-by and revenue ($)",
            "Simulated by scripts/make_lemonade.py",
            "fit revenue ~ temperature + log(traffic) + weekend(date) on lemonade",
            ("temperature", "revenue"),
        ),
        "mammals": Bundled(
            "Body (kg) and brain (g) weights of 62 mammals",
            "Allison and Cicchetti (1976), Science 194, 732-734; Weisberg (1985)",
            "fit log(brain) ~ log(body) on mammals",
            ("body", "brain"),
        ),
        "menarche": Bundled(
            "How many Warsaw girls in each of 25 age groups had reached menarche",
            "Milicer and Szczotka (1966), Human Biology 38, 199-203",
            "fit Menarche / Total ~ Age on menarche weights Total using logistic",
        ),
        "mtcars": Bundled(
            "Fuel use and design of 32 cars, from Motor Trend in 1974",
            "Henderson and Velleman (1981), Biometrics 37, 391-411",
            "fit mpg ~ wt * hp on mtcars",
        ),
        "ohm": Bundled(
            "Current (amperes) and voltage (volts) across one resistor",
            "A textbook exercise on Ohm's law",
            "fit voltage ~ current on ohm",
            ("current", "voltage"),
        ),
        "quakes": Bundled(
            "Place, depth (km) and magnitude of 1,000 earthquakes near Fiji",
            "Harvard PRIM-H project, from J. Woodhouse",
            "fit stations ~ mag on quakes",
        ),
        "quine": Bundled(
            "Days absent from school for 146 children in New South Wales",
            "Quine, in Aitkin (1978), Journal of the Royal Statistical Society A 141, 195-223",
            "fit Days ~ Eth + Sex + Age + Lrn on quine using negbin",
        ),
        "stackloss": Bundled(
            "Ammonia lost on 21 days at a nitric acid plant",
            "Brownlee (1960), Statistical Theory and Methodology, pp. 491-500",
            "fit stack.loss ~ . on stackloss",
        ),
        "toothgrowth": Bundled(
            "Tooth cell growth in 60 guinea pigs, by the dose of vitamin C and how it was given",
            "Crampton (1947), Journal of Nutrition 33, 491-504",
            "fit len ~ supp * factor(dose) on toothgrowth",
        ),
        "trees": Bundled(
            "Diameter (`Girth`, inches), height (ft) and timber volume (cubic ft) of 31 black cherry trees",
            "Meyer (1953), Forest Mensuration; Ryan, Joiner and Ryan (1976)",
            "fit log(Volume) ~ log(Girth) + log(Height) on trees",
        ),
        "warpbreaks": Bundled(
            "Yarn breaks on 54 looms, by wool and tension",
            "Tippett (1950), Technological Applications of Statistics, p. 106",
            "fit log(breaks) ~ wool * tension on warpbreaks",
        ),
        "whiteside": Bundled(
            "One house's weekly gas use and outside temperature, before and after insulation",
            "D. Whiteside, UK Building Research Station; Hand et al. (1993), Handbook of Small Data Sets, p. 69",
            "fit Gas ~ Insul * Temp on whiteside",
        ),
    }
)


@cache
def bundled_table(name: str) -> "Table":
    from importlib.resources import files

    import polars as pl

    from residql.tables.source import MemorySource
    from residql.tables.table import Table

    data = files("residql.tables").joinpath("data", f"{name}.csv").read_bytes()
    frame = pl.read_csv(data, null_values="NA", infer_schema_length=None)
    if "date" in frame.columns:
        frame = frame.with_columns(pl.col("date").str.to_date("%Y-%m-%d"))
    return Table(name, MemorySource(frame), aliases=dict(zip("xy", BUNDLED[name].x_and_y or (), strict=False)))
