"""The figures and claims of Gull's paper and Brewer's slides, from the results of their studies."""
