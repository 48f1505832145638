package nodefeatures

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	nfd "sigs.k8s.io/node-feature-discovery/api/nfd/v1alpha1"
	"sigs.k8s.io/node-feature-discovery/pkg/apis/nfd/nodefeaturerule"
	"sigs.k8s.io/node-feature-discovery/pkg/apis/nfd/template"

	"github.com/kubeverdict/kubeverdict/internal/controller/nodefeatures/boundedtemplate"
)

// execute is NFD's Execute, except that we run the templates, within limits, on what its evaluator matched.
func (r *Rule) execute(features *nfd.Features) (nodefeaturerule.RuleOutput, error) {
	bare := *r.Rule
	bare.LabelsTemplate, bare.VarsTemplate = "", ""
	output, err := nodefeaturerule.Execute(&bare, features, true)
	if err != nil || !r.hasTemplate() {
		return output, err
	}

	// NFD runs the templates for each alternative that matches, and then for the rule's own terms.
	var lists []nfd.FeatureMatcher
	for _, alternative := range r.MatchAny {
		lists = append(lists, alternative.MatchFeatures)
	}
	if len(r.MatchFeatures) > 0 && output.MatchStatus.IsMatch {
		lists = append(lists, r.MatchFeatures)
	}
	labels, vars := map[string]string{}, map[string]string{}
	for _, list := range lists {
		alone, err := nodefeaturerule.Execute(&nfd.Rule{MatchFeatures: list}, features, true)
		if err != nil {
			return nodefeaturerule.RuleOutput{}, err
		}
		if !alone.MatchStatus.IsMatch {
			continue
		}
		matched := cmp.Or(alone.MatchStatus.MatchFeatureStatus, &nodefeaturerule.MatchFeatureStatus{}).MatchedFeatures
		if err := expand(r.LabelsTemplate, matched, labels); err != nil {
			return nodefeaturerule.RuleOutput{}, err
		}
		if err := expand(r.VarsTemplate, matched, vars); err != nil {
			return nodefeaturerule.RuleOutput{}, err
		}
	}
	if output.MatchStatus.IsMatch {
		maps.Copy(labels, output.Labels)
		maps.Copy(vars, output.Vars)
		output.Labels, output.Vars = labels, vars
	}
	return output, nil
}

// expand adds a template's key=value lines to a map. Its errors are in NFD's words.
func expand(text string, matched any, into map[string]string) error {
	if text == "" {
		return nil
	}
	if _, err := template.NewHelper(text); err != nil {
		return fmt.Errorf("failed to parse template: %w", err)
	}
	output, err := boundedtemplate.Expand(text, matched)
	if err != nil {
		return fmt.Errorf("failed to expand template: %w", err)
	}
	for line := range strings.Lines(output) {
		line = strings.TrimSpace(line)
		key, value, isPair := strings.Cut(line, "=")
		switch {
		case isPair:
			into[key] = value
		case line != "":
			return fmt.Errorf("failed to expand template: missing value in expanded template line %q, (format must be '<key>=<value>')", line)
		}
	}
	if weight(into) > maxNodeOutput {
		return errNodeOutput
	}
	return nil
}
