# BAS's enumeration of every subset: Rscript subsets.R TABLE.csv PRIOR
# Prints its CPU seconds, the ln Bayes factor against the constant, and each inclusion probability.
arguments <- commandArgs(trailingOnly = TRUE)
table <- read.csv(arguments[1])
terms <- ncol(table) - 1
library(BAS)
seconds <- system.time(
  fit <- bas.lm(y ~ ., table, prior = arguments[2], modelprior = beta.binomial(1, 1),
                method = "deterministic", n.models = 2^terms, bigmem = TRUE)
)
logs <- fit$logmarg + lbeta(fit$size, terms - fit$size + 2)
total <- max(logs) + log(sum(exp(logs - max(logs))))
cat(sprintf("%.10g", c(sum(seconds[1:2]), total, fit$probne0[-1])), "\n")
