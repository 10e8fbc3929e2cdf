# A production market on Glue. Its checks are advisory, and its pods are sized by Dagster's Kubernetes tags.
config:
  oem: stellantis
  market: us
  timezone: America/Detroit
  deployment: prod
  vars:
    start_date: "2026-01-01"
    mutually_inclusive_attribute_types: [PACKAGE, ACCESSORY]
  catalog:
    type: glue
    glue.region: us-east-2
    warehouse: s3://example-lake/warehouse
  mongo:
    database: ppm
  components:
    - type: ai_dagster.components.CandidatesOutputComponent
      attributes:
        coverage_check:
          orderable_models_filter: code_guides_exists AND feature_catalog_exists
          candidate_coverage_factor: 5
          mutually_inclusive_attribute_types: "{{ mutually_inclusive_attribute_types }}"
          blocking: false
        op_tags:
          dagster-k8s/config:
            container_config:
              resources:
                requests: {cpu: 2, memory: 2Gi}
                limits: {memory: 2Gi}
    - type: ai_dagster.components.DealerRulesComponent
      attributes:
        start_date: "{{ start_date }}"
        attribute_stats_asset: stellantis/us/attribute_stats/country_by_dealer_base_model
        global_attribute_stats_asset: stellantis/us/attribute_stats/country_by_country_base_model
        must_have_threshold: 0.92
        must_not_have_threshold: 0.05
        oc_must_have_threshold: 0.60
        oc_must_not_have_threshold: 0.20
        overrides:
          - dealer_filter: {dealer_code: "01007"}
            attribute_type: TRANSMISSION_TYPE
            attribute_code: MANUAL
            rule: must_not_have
        op_tags:
          dagster-k8s/config:
            container_config:
              resources:
                requests: {cpu: 4, memory: 4Gi}
                limits: {memory: 4Gi}
            pod_spec_config:
              node_selector: {pool: batch}
              tolerations:
                - {key: batch, operator: Exists, effect: NoSchedule}
    - type: ai_dagster.components.DealerRulesMongoComponent
      attributes:
        name: option_code_rules_mongo
        start_date: "{{ start_date }}"
        collection: dealer_rules
        base_model_id_fields: [model_code, trim_identifier]
        active_dealers_column: dc_active_first_seen

serviceAccount:
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/forecourt

pod:
  env:
    - name: OTEL_EXPORTER_OTLP_ENDPOINT
      value: http://otel-collector.monitoring:4318

report:
  enabled: true
