# Writes designs.json, the reference for test_coding.py: Rscript designs.R > designs.json
i <- 1:24
d <- data.frame(x = (i * 7) %% 11 + i / 4, z = (i * 5) %% 13 - 3, g = letters[i %% 3 + 1], h = c("u", "v")[i %% 2 + 1],
                k = c("p", "q")[(i %/% 6) %% 2 + 1])
sides <- c("x + z", "x * z", "g", "0 + g", "g - 1", "g + h", "0 + g + h", "g * h", "g:h", "0 + g:h", "0 + g * h", "g + g:h",
           "h + g:h", "g:x", "x + g:x", "g + g:x", "g * x", "0 + g * x", "0 + x + g", "0 + g:x", "0 + x + g:x", "0 + g + g:x",
           "(x + z):g", "(x + z) * g", "g * (x + z)", "(g + h) * (x + z)", "g * h * x", "g * h * k", "g * h * k - g:h:k",
           "g * h - h", "g:h:x", "x:z + x:g", "h:g + g + h", "z:x + x", "(g + h):k", "g + h + k + g:h:k", "x + x + z",
           "x * z - z", "g * h + x - 1", "0 + x:g + h", "(x + z + g - z) * h", "-1 + g", "0 + x + 1")
quoted <- function(v) paste0('"', v, '"')
entry <- function(side) {
  m <- model.matrix(as.formula(paste("~", side)), d)
  paste0(quoted(side), ": {", paste0(quoted(colnames(m)), ": ", colSums(m * i^2), collapse = ", "), "}")
}
cat("{\n", paste(sapply(sides, entry), collapse = ",\n"), "\n}\n", sep = "")
