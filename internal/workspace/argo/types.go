package argo

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/kustomize/api/types"
)

// These are the parts of Argo CD's kinds that decide what is sent, under its own names.

type applicationSpec struct {
	Project           string      `json:"project"`
	Source            *source     `json:"source"`
	Sources           []source    `json:"sources"`
	Destination       destination `json:"destination"`
	SyncPolicy        syncPolicy  `json:"syncPolicy"`
	IgnoreDifferences []struct {
		resources
		Namespace         string   `json:"namespace"`
		JSONPointers      []string `json:"jsonPointers"`
		JQPathExpressions []string `json:"jqPathExpressions"`
	} `json:"ignoreDifferences"`
	SourceHydrator *struct {
		DrySource source `json:"drySource"`
	} `json:"sourceHydrator"`
}

type destination struct {
	Server    string `json:"server"`
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

type syncPolicy struct {
	Automated *struct {
		Prune bool `json:"prune"`
	} `json:"automated"`
	SyncOptions              []string `json:"syncOptions"`
	ManagedNamespaceMetadata *struct {
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	} `json:"managedNamespaceMetadata"`
}

type source struct {
	RepoURL        string           `json:"repoURL"`
	Path           string           `json:"path"`
	TargetRevision string           `json:"targetRevision"`
	Chart          string           `json:"chart"`
	Ref            string           `json:"ref"`
	Helm           helmOptions      `json:"helm"`
	Kustomize      kustomizeOptions `json:"kustomize"`
	Directory      directoryOptions `json:"directory"`
	Plugin         *struct {
		Name string `json:"name"`
	} `json:"plugin"`
}

type helmOptions struct {
	// Version and PassCredentials only say that the source is a chart.
	Version         string `json:"version"`
	PassCredentials bool   `json:"passCredentials"`

	ReleaseName             string         `json:"releaseName"`
	Namespace               string         `json:"namespace"`
	ValueFiles              []string       `json:"valueFiles"`
	IgnoreMissingValueFiles bool           `json:"ignoreMissingValueFiles"`
	Values                  string         `json:"values"`
	ValuesObject            map[string]any `json:"valuesObject"`
	Parameters              []struct {
		Name        string `json:"name"`
		Value       string `json:"value"`
		ForceString bool   `json:"forceString"`
	} `json:"parameters"`
	FileParameters []struct {
		Name string `json:"name"`
		Path string `json:"path"`
	} `json:"fileParameters"`
	SkipCRDs             bool     `json:"skipCrds"`
	SkipSchemaValidation bool     `json:"skipSchemaValidation"`
	SkipTests            bool     `json:"skipTests"`
	KubeVersion          string   `json:"kubeVersion"`
	APIVersions          []string `json:"apiVersions"`
}

type kustomizeOptions struct {
	Version                   string            `json:"version"`
	KubeVersion               string            `json:"kubeVersion"`
	APIVersions               []string          `json:"apiVersions"`
	ForceCommonLabels         bool              `json:"forceCommonLabels"`
	ForceCommonAnnotations    bool              `json:"forceCommonAnnotations"`
	NamePrefix                string            `json:"namePrefix"`
	NameSuffix                string            `json:"nameSuffix"`
	Namespace                 string            `json:"namespace"`
	Images                    []string          `json:"images"`
	CommonLabels              map[string]string `json:"commonLabels"`
	LabelWithoutSelector      bool              `json:"labelWithoutSelector"`
	LabelIncludeTemplates     bool              `json:"labelIncludeTemplates"`
	CommonAnnotations         map[string]string `json:"commonAnnotations"`
	CommonAnnotationsEnvsubst bool              `json:"commonAnnotationsEnvsubst"`
	Patches                   []types.Patch     `json:"patches"`
	Components                []string          `json:"components"`
	IgnoreMissingComponents   bool              `json:"ignoreMissingComponents"`
	Replicas                  []struct {
		Name  string             `json:"name"`
		Count intstr.IntOrString `json:"count"`
	} `json:"replicas"`
}

type directoryOptions struct {
	Recurse bool           `json:"recurse"`
	Include string         `json:"include"`
	Exclude string         `json:"exclude"`
	Jsonnet jsonnetOptions `json:"jsonnet"`
}

type jsonnetOptions struct {
	ExtVars []jsonnetVariable `json:"extVars,omitempty"`
	TLAs    []jsonnetVariable `json:"tlas,omitempty"`
	Libs    []string          `json:"libs,omitempty"`
}

type jsonnetVariable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	Code  bool   `json:"code"`
}

type projectSpec struct {
	SourceRepos                []string      `json:"sourceRepos"`
	Destinations               []destination `json:"destinations"`
	ClusterResourceWhitelist   []resources   `json:"clusterResourceWhitelist"`
	ClusterResourceBlacklist   []resources   `json:"clusterResourceBlacklist"`
	NamespaceResourceWhitelist []resources   `json:"namespaceResourceWhitelist"`
	NamespaceResourceBlacklist []resources   `json:"namespaceResourceBlacklist"`
	DestinationServiceAccounts []struct {
		destination
		Account string `json:"defaultServiceAccount"`
	} `json:"destinationServiceAccounts"`
}

// resources holds patterns. An empty Name matches all.
type resources struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
	Name  string `json:"name"`
}

type applicationSetSpec struct {
	GoTemplate        bool     `json:"goTemplate"`
	GoTemplateOptions []string `json:"goTemplateOptions"`
	// Generators and Template stay maps, since any string in them may be a template.
	Generators    []map[string]any `json:"generators"`
	Template      map[string]any   `json:"template"`
	TemplatePatch string           `json:"templatePatch"`
	SyncPolicy    struct {
		ApplicationsSync            string `json:"applicationsSync"`
		PreserveResourcesOnDeletion bool   `json:"preserveResourcesOnDeletion"`
	} `json:"syncPolicy"`
}

type generator struct {
	List     *listGenerator        `json:"list"`
	Git      *gitGenerator         `json:"git"`
	Clusters *clusterGenerator     `json:"clusters"`
	Matrix   *combination          `json:"matrix"`
	Merge    *combination          `json:"merge"`
	Selector *metav1.LabelSelector `json:"selector"`
}

type listGenerator struct {
	Elements     []map[string]any `json:"elements"`
	ElementsYAML string           `json:"elementsYaml"`
}

type gitGenerator struct {
	RepoURL         string    `json:"repoURL"`
	Revision        string    `json:"revision"`
	Directories     []pattern `json:"directories"`
	Files           []pattern `json:"files"`
	PathParamPrefix string    `json:"pathParamPrefix"`
}

type pattern struct {
	Path    string `json:"path"`
	Exclude bool   `json:"exclude"`
}

type clusterGenerator struct {
	Selector metav1.LabelSelector `json:"selector"`
	FlatList bool                 `json:"flatList"`
}

type combination struct {
	Generators []map[string]any `json:"generators"`
	MergeKeys  []string         `json:"mergeKeys"`
}

// decode fills in a struct from a part of an object. Its error names the field that has the wrong type.
func decode(value, into any) error {
	text, _ := json.Marshal(value) // It came from JSON.
	err := strictjson.UnmarshalCaseSensitivePreserveInts(text, into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		got, _, _ := strings.Cut(mismatch.Value, " ")
		return errors.New(strings.TrimSpace(fmt.Sprintf("%s must be of type %s, not %s", mismatch.Field, typeName(mismatch.Type), got)))
	}
	return err
}

func typeName(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "string"
	case reflect.Bool:
		return "boolean"
	case reflect.Slice:
		return "array"
	case reflect.Map, reflect.Struct:
		return "object"
	}
	return "integer"
}

// isSet reports whether a block of options says anything. Argo CD drops one that does not.
func isSet(options any) bool {
	if k, ok := options.(kustomizeOptions); ok { // These only say how other options are applied.
		k.ForceCommonLabels, k.ForceCommonAnnotations, k.LabelWithoutSelector, k.LabelIncludeTemplates, k.CommonAnnotationsEnvsubst = false, false, false, false, false
		options = k
	}
	fields := reflect.ValueOf(options)
	for i := range fields.NumField() {
		field := fields.Field(i)
		isEmpty := (field.Kind() == reflect.Slice || field.Kind() == reflect.Map) && field.Len() == 0 || field.Kind() == reflect.Struct && !isSet(field.Interface())
		if !field.IsZero() && !isEmpty {
			return true
		}
	}
	return false
}
