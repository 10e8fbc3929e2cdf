type: ai_dagster.components.DealerRulesMongoComponent
attributes:
  name: option_code_rules_mongo
  start_date: "{{ start_date }}"
  collection: dealer_rules
  base_model_id_fields: [model_code, trim_identifier]
  active_dealers_column: dc_active_first_seen
