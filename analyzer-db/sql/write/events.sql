INSERT OR FAIL INTO _events (id, code, name, description, fidelity, recorded)
VALUES (:id, :code, :name, :description, :fidelity, :recorded);
