// A dashboard's JSON, in the types that Grafana publishes as @grafana/schema. Assigning the JSON to `DashboardJson`
// finds a missing key, an unknown key and an unknown enum value, also in each panel type's own options.

import type { AnnotationQuery, Dashboard, DataQuery, FieldConfig, FieldConfigSource, Panel } from "@grafana/schema";
import type * as BarGauge from "@grafana/schema/dist/esm/raw/composable/bargauge/panelcfg/x/BarGaugePanelCfg_types.gen";
import type * as Stat from "@grafana/schema/dist/esm/raw/composable/stat/panelcfg/x/StatPanelCfg_types.gen";
import type * as Timeline from "@grafana/schema/dist/esm/raw/composable/statetimeline/panelcfg/x/StateTimelinePanelCfg_types.gen";
import type * as Table from "@grafana/schema/dist/esm/raw/composable/table/panelcfg/x/TablePanelCfg_types.gen";
import type * as Graph from "@grafana/schema/dist/esm/raw/composable/timeseries/panelcfg/x/TimeSeriesPanelCfg_types.gen";

/** JSON holds a string enum's values, not its members. */
type AsJson<T> = T extends string ? `${T}` : T extends object ? { [K in keyof T]: AsJson<T[K]> } : T;

/** The package has no type for Prometheus's queries. The tests run these against Prometheus instead. */
interface PrometheusQuery extends DataQuery {
  expr: string;
  editorMode: "code";
  legendFormat: string;
  format: "time_series" | "table";
  instant: boolean;
  range: boolean;
}

interface PrometheusAnnotation extends AnnotationQuery {
  expr: string;
  step: string;
  titleFormat: string;
  textFormat: string;
}

interface PanelOf<Type, Options, Custom = never> extends Omit<Panel, "type" | "options" | "targets" | "fieldConfig"> {
  type: Type;
  options: Options;
  targets: PrometheusQuery[];
  fieldConfig: Omit<FieldConfigSource, "defaults"> & { defaults: Omit<FieldConfig, "custom"> & { custom?: Custom } };
}

type KnownPanel =
  | PanelOf<"stat", Stat.Options>
  | PanelOf<"bargauge", BarGauge.Options>
  | PanelOf<"table", Table.Options, Table.FieldConfig>
  | PanelOf<"timeseries", Graph.Options, Graph.FieldConfig>
  | PanelOf<"state-timeline", Timeline.Options, Timeline.FieldConfig>;

export type DashboardJson = AsJson<
  Omit<Dashboard, "panels" | "annotations"> & { panels: KnownPanel[]; annotations: { list: PrometheusAnnotation[] } }
>;
