"""The job in statsmodels, by its quickest routes."""

import numpy as np
import pandas as pd
from statsmodels.formula.api import ols
from statsmodels.stats import diagnostic, stattools

data = pd.read_csv("d.csv", engine="pyarrow")
model = ols(f"np.log(y) ~ {' + '.join(data.columns.drop('y'))} + I(x1**2)", data).fit()
design, residuals = model.model.exog, model.resid
print(
    model.HC3_se[:2],
    diagnostic.linear_reset(model, power=3, use_f=True).fvalue,
    diagnostic.het_breuschpagan(residuals, design)[0],
    stattools.jarque_bera(residuals)[0],
    stattools.durbin_watson(residuals),
    model.get_influence().cooks_distance[0].max(),
    np.linalg.inv(np.corrcoef(design[:, 1:].T)).diagonal().max(),
    (np.exp(model.fittedvalues) * np.exp(residuals).mean()).mean(),
)
