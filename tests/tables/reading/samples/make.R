# Writes the files beside it, with R and haven: Rscript make.R
library(haven)

d <- data.frame(y = c(1.5, 2.25, NA, 4.5, 5, 7), town = c("Köln", "", "Ely", "Köln", "Ely", "Ely"))
d$size <- labelled(c(3, 1, 2, 3, 1, 2), c(small = 1, medium = 2, large = 3))
d$day <- as.Date("2020-02-28") + c(0:4, NA)
d$seen <- as.POSIXct("2020-02-28 23:30:15", tz = "UTC") + 86400 * 0:5

tagged <- transform(d, hours = labelled(c(10, 20, tagged_na("a"), 40, 45, tagged_na("z")), c(refused = tagged_na("a"))))
write_dta(tagged, "survey.dta")
write_dta(setNames(tagged, sub("^y$", "yy", names(tagged))), "survey-12.dta", version = 12)  # no one-letter names
declared <- d
declared$hours <- labelled_spss(c(10, 20, -9, 40, 45, 998), c(gone = -9), na_values = -9, na_range = c(990, 999))
write_sav(declared, "survey.sav")
write_sav(declared, "survey.zsav", compress = "zsav")
saveRDS(declared, "haven.rds")
plain <- transform(zap_labels(d), hours = c(10, 20, tagged_na("A"), 40, 45, NA))
write_xpt(plain, "survey.xpt")
attr(plain$size, "format.sas") <- "SIZE"
connection <- gzfile("survey.sas7bdat.gz", "wb")
suppressWarnings(write_sas(plain, scratch <- tempfile()))
writeBin(readBin(scratch, "raw", 1e6), connection)
close(connection)

r <- data.frame(
  y = c(1.5, NA, 3, 5), n = c(1L, 2L, NA, 4L), id = 1:4, open = c(TRUE, NA, FALSE, TRUE),
  town = c("Köln", NA, iconv("Zoë", "UTF-8", "latin1"), "NA"),
  cyl = factor(c(8, 4, 6, 4), levels = c(8, 6, 4, 12)),
  day = as.Date("2020-02-28") + c(0:2, NA),
  seen = as.POSIXct("2020-02-28 23:30:15", tz = "America/Lima"),
  wait = as.difftime(c(1, 2, 3, 4), units = "days"),
  row.names = c("a", "b", "c", "d")
)
r$z <- scale(c(1, 1, 3, 3), scale = FALSE)
r$many <- list(1, 1:2, "a", NULL)
saveRDS(r, "frame.rds")
saveRDS(r, "frame-xz.rds", compress = "xz", version = 2)
saveRDS(1:3, "vector.rds")
other <- data.frame(x = c(1, 2))
twice <- function(x) 2 * x
save(r, other, twice, file = "workspace.RData", compress = "bzip2")
