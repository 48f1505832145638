// Package config reads what a repository keeps for kubeverdict: .kubeverdict.yaml and the baseline.
package config

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	podsecurityv1 "k8s.io/pod-security-admission/admission/api/v1"

	"github.com/kubeverdict/kubeverdict/internal/controller"
	"github.com/kubeverdict/kubeverdict/internal/controller/labelsync"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/server/admit"
)

// FileName is the name that Find looks for.
const FileName = ".kubeverdict.yaml"

// Config is a .kubeverdict.yaml. The zero value changes nothing.
type Config struct {
	input.Header `json:",inline"`

	KubernetesVersion version  `json:"kubernetesVersion"`
	ClusterState      []string `json:"clusterState"`
	Admission         struct {
		Enable  []string `json:"enable"`
		Disable []string `json:"disable"`
	} `json:"admission"`
	FeatureGates map[string]bool                         `json:"featureGates"`
	PodSecurity  *podsecurityv1.PodSecurityConfiguration `json:"podSecurity"`

	controller.Settings `json:",inline"`
	Audit               Audit `json:"audit"`

	Vars     map[string]string   `json:"vars"`
	Skip     []Match             `json:"skip"`
	Rules    map[string]severity `json:"rules"`
	Waivers  []Waiver            `json:"waivers"`
	Baseline string              `json:"baseline"`

	// folder is the RealPath that patterns are relative to.
	folder string
}

// Audit is the part for that command.
type Audit struct {
	// Labels holds the keys of further labels that are trusted.
	Labels []string `json:"labels"`
	// Trust holds the users and groups that may write any label.
	Trust []string `json:"trust"`
}

// version takes 1.36 with or without quotes.
type version string

func (v *version) UnmarshalJSON(data []byte) error {
	*v = version(strings.Trim(string(data), `"`))
	return nil
}

// severity takes an unquoted off, which YAML 1.1 reads as false.
type severity finding.Severity

func (s *severity) UnmarshalJSON(data []byte) error {
	if *s = severity(strings.Trim(string(data), `"`)); *s == "false" {
		*s = severity(finding.Off)
	}
	return nil
}

// Find returns the configuration file for a path: the nearest at or above it
// within its checkout, or else that of the working directory. It is "" if there is none.
func Find(path string) string {
	folder := input.RealPath(path)
	for top := input.GitRoot(folder); ; folder = filepath.Dir(folder) {
		candidate := filepath.Join(folder, FileName)
		info, err := os.Stat(folder)
		if _, missing := os.Stat(candidate); missing == nil {
			return relative(candidate)
		}
		if folder == top || top == "" && err == nil && info.IsDir() {
			break
		}
	}
	if _, err := os.Stat(FileName); err == nil {
		return FileName
	}
	return ""
}

func relative(path string) string {
	if near, err := filepath.Rel(input.RealPath("."), path); err == nil {
		return near
	}
	return path
}

// Load reads a configuration file, and makes its paths relative to the working directory. Rules holds the names that it may use.
func Load(path string, rules []string) (*Config, error) {
	c := &Config{folder: input.RealPath(filepath.Dir(path))}
	own, err := input.ReadOwn(path, "Config", c)
	if err != nil {
		return nil, err
	}
	beside := func(name string) string {
		if name == "" || filepath.IsAbs(name) {
			return name
		}
		return filepath.Join(filepath.Dir(path), name)
	}
	for i, state := range c.ClusterState {
		c.ClusterState[i] = beside(state)
	}
	c.Baseline = beside(c.Baseline)
	return c, c.validate(own, rules)
}

func (c *Config) validate(own *input.Own, rules []string) error {
	for _, rule := range slices.Sorted(maps.Keys(c.Rules)) {
		at := objpath.Of("rules", rule)
		switch severity := finding.Severity(c.Rules[rule]); {
		case !slices.Contains(rules, rule):
			return own.ErrorAt(at, "%v", unknownRule(rule, rules))
		case rule == finding.Denied.Name || rule == finding.Unknown.Name:
			return own.ErrorAt(at, "%s is a verdict, and has no severity to set; use a waiver, the baseline or --fail-on", rule)
		case severity != finding.Error && severity != finding.Warning && severity != finding.Off:
			return own.ErrorAt(at, "a severity is error, warning or off")
		}
	}
	if mode := c.PodSecuritySync; mode != "" && mode != labelsync.Enforcing && mode != labelsync.Advising {
		return own.ErrorAt(objpath.Of("podSecuritySync"), "the mode is enforcing or advising")
	}
	for i, match := range c.Skip {
		if match == (Match{}) {
			return own.ErrorAt(objpath.Of("skip").Index(i), "a skip needs a path, a kind, a namespace or a name")
		}
	}
	for i, waiver := range c.Waivers {
		switch at := objpath.Of("waivers").Index(i); {
		case !slices.Contains(rules, waiver.Rule):
			return own.ErrorAt(at, "%v", unknownRule(waiver.Rule, rules))
		case waiver.Match == Match{}:
			return own.ErrorAt(at, "a waiver needs a path, a kind, a namespace or a name; to turn a rule off everywhere, use `rules`")
		case strings.TrimSpace(waiver.Reason) == "":
			return own.ErrorAt(at, "a waiver needs a reason")
		}
	}
	return nil
}

func unknownRule(rule string, rules []string) error {
	return fmt.Errorf("unknown rule %q: the rules are %s", rule, strings.Join(rules, ", "))
}

// Cluster returns the cluster that the configuration describes.
func (c *Config) Cluster() server.Options {
	return server.Options{
		Version: string(c.KubernetesVersion), FeatureGates: c.FeatureGates,
		Admission: admit.Settings{Enable: c.Admission.Enable, Disable: c.Admission.Disable, PodSecurity: c.PodSecurity},
	}
}

// Severities returns those of the rules that the configuration names.
func (c *Config) Severities() map[string]finding.Severity {
	severities := map[string]finding.Severity{}
	for rule, severity := range c.Rules {
		severities[rule] = finding.Severity(severity)
	}
	return severities
}
