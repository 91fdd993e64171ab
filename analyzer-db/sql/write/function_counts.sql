INSERT OR FAIL INTO _function_counts (function, id, who, self, inclusive)
VALUES (:function, :id, :who, :self, :inclusive);
