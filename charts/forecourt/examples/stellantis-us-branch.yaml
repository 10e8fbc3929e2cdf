# A branch deployment that tries a new threshold. It reads prod's inputs, writes tables of its own,
# syncs to the database in MONGO_PPM_URI_DEV, and runs only when submitted. A branch writes only tables that it created.
config:
  oem: stellantis
  market: us
  timezone: America/Detroit
  deployment: branch
  catalog:
    type: glue
    glue.region: us-east-2
    warehouse: s3://example-lake/warehouse
  mongo:
    database: ppm
  tables:
    acceptance/dealer_rules: {identifier: stellantis_us_branch.dealer_rules}
    checks/coverage_history: {identifier: stellantis_us_branch.coverage_history}
    acceptance/sync_journal: {identifier: stellantis_us_branch.sync_journal}
  components:
    - type: ai_dagster.components.CandidatesOutputComponent
      attributes:
        coverage_check:
          orderable_models_filter: code_guides_exists AND feature_catalog_exists
    - type: ai_dagster.components.DealerRulesComponent
      attributes:
        attribute_stats_asset: stellantis/us/attribute_stats/country_by_dealer_base_model
        global_attribute_stats_asset: stellantis/us/attribute_stats/country_by_country_base_model
        must_have_threshold: 0.92
        must_not_have_threshold: 0.05
        oc_must_have_threshold: 0.70
        oc_must_not_have_threshold: 0.20
    - type: ai_dagster.components.DealerRulesMongoComponent
      attributes:
        name: option_code_rules_mongo
        collection: dealer_rules
        base_model_id_fields: [model_code, trim_identifier]

schedule:
  suspend: true

serviceAccount:
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/forecourt-branch
