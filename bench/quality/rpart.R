# Arguments: training CSV, test CSV, "class" or "anova", and the file for the predictions.
# Prints the leaves and the seconds of a tree pruned by the one-standard-error rule.
arguments <- commandArgs(trailingOnly = TRUE)
parts <- lapply(arguments[1:2], read.csv, na.strings = "")
rows <- do.call(rbind, parts)
rows[] <- lapply(rows, function(column) if (is.character(column)) factor(column) else column)
training <- seq_len(nrow(parts[[1]]))

set.seed(0)
seconds <- system.time({
  full <- rpart::rpart(target ~ ., rows[training, ], method = arguments[3], cp = 1e-4)
  steps <- full$cptable
  best <- which.min(steps[, "xerror"])
  chosen <- which(steps[, "xerror"] <= steps[best, "xerror"] + steps[best, "xstd"])[1]
  tree <- if (is.na(chosen)) full else rpart::prune(full, cp = steps[chosen, "CP"])
})[["elapsed"]]

write.table(predict(tree, rows[-training, ]), arguments[4], row.names = FALSE, col.names = FALSE)
cat(sum(tree$frame$var == "<leaf>"), seconds)
