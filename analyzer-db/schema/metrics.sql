-- # Metrics

-- Ratios and rates over the whole run.
CREATE TABLE metrics (
  name TEXT, -- The metric's name.
  value REAL, -- Its value.
  unit TEXT, -- What the value is measured in.
  description TEXT -- What it means.
);
