INSERT OR FAIL INTO _functions (id, module, name, pc)
VALUES (:id, :module, :name, :pc);
