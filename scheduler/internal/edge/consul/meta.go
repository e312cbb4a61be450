package consul

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// Consul's limits on a service's meta.
const (
	maxMetaPairs      = 64
	maxMetaValueBytes = 512
)

func runtimeKey(i int, field string) string { return fmt.Sprintf("runtime_%d_%s", i, field) }

func volumeKey(i int, field string) string { return fmt.Sprintf("volume_%d_%s", i, field) }

// encodeWorker gives each path a pair of its own, as Consul's values are short.
func encodeWorker(w model.Worker) (map[string]string, error) {
	meta := map[string]string{
		"node_id":   w.ID,
		"node_name": w.Name,
		"engine":    w.Engine,
		"cu":        strconv.Itoa(w.CU),
		"launcher":  w.Launcher,
	}
	if w.Level > 0 {
		meta["level"] = strconv.Itoa(w.Level)
	}
	for i, r := range w.Runtimes {
		meta[runtimeKey(i, "version")] = r.Version
		meta[runtimeKey(i, "spark")] = r.SparkHome
		meta[runtimeKey(i, "java")] = r.JavaHome
		meta[runtimeKey(i, "python")] = r.Python
	}
	for i, v := range w.Volumes {
		meta[volumeKey(i, "name")] = v.Source
		meta[volumeKey(i, "path")] = v.Destination
		if v.Scratch() {
			meta[volumeKey(i, "scratch")] = "true"
		}
	}
	if len(meta) > maxMetaPairs {
		return nil, fmt.Errorf("%d runtimes and %d volumes take %d entries of service meta and Consul allows %d: announce fewer (a runtime takes 4, a volume 2, a scratch disk 3)",
			len(w.Runtimes), len(w.Volumes), len(meta), maxMetaPairs)
	}
	// Tasks can do without the cache folder, which all runtimes that have one share.
	for _, r := range w.Runtimes {
		if r.Cache != "" && len(meta) < maxMetaPairs {
			meta["cache"] = r.Cache
		}
	}
	for key, value := range meta {
		if len(value) > maxMetaValueBytes {
			return nil, fmt.Errorf("the worker's %s is %d bytes long and Consul allows %d: use a shorter one", key, len(value), maxMetaValueBytes)
		}
	}
	return meta, nil
}

func decodeWorker(meta map[string]string) (model.Worker, error) {
	w := model.Worker{ID: meta["node_id"], Name: meta["node_name"], Engine: meta["engine"], Launcher: meta["launcher"]}
	if w.ID == "" || w.Engine == "" || w.Launcher == "" {
		return model.Worker{}, errors.New("its meta lacks node_id, engine or launcher")
	}
	var err error
	if w.CU, err = strconv.Atoi(meta["cu"]); err != nil || w.CU < 0 {
		return model.Worker{}, fmt.Errorf("its cu is %q, not a count", meta["cu"])
	}
	w.Level, _ = strconv.Atoi(meta["level"]) // The first release announces none.
	for i := 0; meta[runtimeKey(i, "version")] != ""; i++ {
		w.Runtimes = append(w.Runtimes, model.Runtime{
			Version:   meta[runtimeKey(i, "version")],
			SparkHome: meta[runtimeKey(i, "spark")],
			JavaHome:  meta[runtimeKey(i, "java")],
			Python:    meta[runtimeKey(i, "python")],
			Cache:     meta["cache"],
		})
	}
	for i := 0; meta[volumeKey(i, "name")] != ""; i++ {
		w.Volumes = append(w.Volumes, model.Volume{
			Source:      meta[volumeKey(i, "name")],
			Destination: meta[volumeKey(i, "path")],
			ReadOnly:    meta[volumeKey(i, "scratch")] == "",
		})
	}
	return w, nil
}
