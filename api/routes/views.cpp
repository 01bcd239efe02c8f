#include "api/routes/views.hpp"

#include "protocol/codec.hpp"

namespace gpuwatt {

GpuStatus status_of(const GpuView& view) {
  GpuStatus status{*view.gpu, view.index, view.state, view.trouble};
  for (const ThermalSensor sensor : kThermalSensors) {
    if (status.has_sensor[sensor]) status.sensors.push_back(sensor);
  }
  status.sample = {view.sample, view.sampled, rounded(view.energy_joules)};
  status.power_cap = view.cap;
  status.working = view.working;
  status.idle_since = view.idle_since;
  status.processes = view.processes;
  return status;
}

GpuList gpus_of(const Snapshot& snapshot) {
  GpuList list{.collectors = snapshot.collectors};
  for (const GpuView& view : snapshot.gpus) list.gpus.push_back(status_of(view));
  return list;
}

LeaseStatus lease_of(const Lease& lease, const GpuView& view) {
  return {.id = lease.id,
          .gpu = view.gpu->id,
          .watts = lease.cap.value,
          .ttl_seconds = to_seconds(lease.ttl),
          .holder = lease.holder,
          .override_policies = lease.cap.override_policies,
          .expires = lease.cap.expires,
          .power_cap = view.cap,
          .outranked = lease.id != view.leases.back().id};
}

}  // namespace gpuwatt
