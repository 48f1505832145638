package helm

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Helm records each revision in one Secret: the chart, the values and the manifests, as gzipped JSON in base64.

const recordType = "helm.sh/release.v1"

// recordIsTooLarge compresses as hard as Helm does only when a quicker estimate is not enough.
func (r *rendering) recordIsTooLarge() bool {
	var manifest strings.Builder
	for _, template := range r.Templates {
		fmt.Fprintf(&manifest, "# Source: %s\n%s\n", template.Name, template.Text)
	}
	record, err := json.Marshal(helmrelease.Release{Name: r.Release.Name, Chart: r.chart, Config: r.given, Manifest: manifest.String()})
	if err != nil || base64.StdEncoding.EncodedLen(len(record)) <= corev1.MaxSecretSize {
		return false
	}
	for _, level := range []int{gzip.BestSpeed, gzip.BestCompression} {
		var packed bytes.Buffer
		writer, _ := gzip.NewWriterLevel(&packed, level) // the level is valid
		_, _ = writer.Write(record)                      // a buffer takes everything
		_ = writer.Close()
		if base64.StdEncoding.EncodedLen(packed.Len()) <= corev1.MaxSecretSize {
			return false
		}
	}
	return true
}

// newRecord returns the Secret of a revision. Its data stands in for the real one, and is as large only if that is too large.
func newRecord(name, namespace string, revision int, status string, oversized bool) *unstructured.Unstructured {
	size := 1
	if oversized {
		size = corev1.MaxSecretSize + 1
	}
	record := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1",
		"kind":       "Secret",
		"type":       recordType,
		"data":       map[string]any{"release": base64.StdEncoding.EncodeToString(make([]byte, size))},
	}}
	record.SetName(fmt.Sprintf("sh.helm.release.v1.%s.v%d", name, revision))
	record.SetNamespace(namespace)
	record.SetLabels(map[string]string{"name": name, "owner": "helm", "status": status, "version": strconv.Itoa(revision)})
	return record
}

// revisionIn returns the revision of a release that an object records, or 0.
func revisionIn(object *unstructured.Unstructured, name, namespace string) int {
	if object.Object["type"] != recordType || object.GetNamespace() != namespace || object.GetLabels()["name"] != name {
		return 0
	}
	revision, _ := strconv.Atoi(object.GetLabels()["version"]) // a record with no number counts for nothing
	return revision
}
