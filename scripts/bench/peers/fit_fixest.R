# The fit alone, with the category absorbed. So fixest gives no coefficients for its levels.
suppressMessages(library(fixest))
data.table::setDTthreads(0)
setFixest_nthreads(0)
sales <- data.table::fread("d.csv")
right <- paste(c(setdiff(names(sales), c("y", "g")), "I(x1^2)"), collapse = " + ")
print(feols(as.formula(paste("log(y) ~", right, "| g")), sales, vcov = "hetero"))
