package nodefeatures

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	nfd "sigs.k8s.io/node-feature-discovery/api/nfd/v1alpha1"
	"sigs.k8s.io/node-feature-discovery/pkg/apis/nfd/nodefeaturerule"

	"github.com/kubeverdict/kubeverdict/internal/controller/nodefeatures/boundedtemplate"
	"github.com/kubeverdict/kubeverdict/internal/finding"
)

// verdict is what one rule makes of some features. Nodes share it, so it is never changed.
type verdict struct {
	nodefeaturerule.RuleOutput
	fault           *finding.Finding
	because, whyNot string
	// limit is set if a template was cut short, so that what NFD makes of it is not known.
	limit *boundedtemplate.LimitError
}

// maxVerdicts bounds the memory that Nodes with nothing in common can take.
const maxVerdicts = 50_000

// verdictOf asks once for all Nodes that are alike in the features that a rule
// names. Most are, and NFD's evaluator parses a template anew each time.
func (run *nodeRun) verdictOf(rule *Rule) *verdict {
	type question struct {
		rule     *Rule
		features string
	}
	var digests []byte
	for _, list := range rule.lists {
		for _, term := range list {
			digest := run.digest(strings.ToLower(term.Feature))
			digests = append(digests, digest[:]...)
		}
	}
	asked := question{rule, string(digests)}
	if known, ok := run.verdicts.Load(asked); ok {
		return known.(*verdict)
	}
	v := run.judge(rule, &run.merged)
	if run.remembered.Add(1) <= maxVerdicts {
		run.verdicts.Store(asked, v)
	}
	return v
}

func (run *nodeRun) digest(name string) [sha256.Size]byte {
	digest, ok := run.digests[name]
	if !ok {
		found, exists := lookUp(&run.merged, name)
		data, _ := json.Marshal([]any{exists, found.flags, found.attributes, found.instances}) // only maps of strings
		digest = sha256.Sum256(data)
		run.digests[name] = digest
	}
	return digest
}

func (m *Master) judge(rule *Rule, features *nfd.Features) *verdict {
	told := rule.account(features)
	v := &verdict{fault: told.fault}
	if v.fault == nil {
		var err error
		if v.RuleOutput, err = rule.execute(features); err != nil {
			v.limit, _ = errors.AsType[*boundedtemplate.LimitError](err)
			v.fault = rule.discarded(rule.templatePath(), err)
		}
	}
	matches := v.fault == nil && v.MatchStatus.IsMatch
	v.MatchStatus = nil // it holds on to the Node's features

	switch words := strings.Join(told.words, "; "); {
	case matches && words == "":
		v.because = rule.String() + " has no predicates, and matches every node"
	case matches:
		v.because = rule.String() + " matches: " + words
	case m.asked == "" || !m.mightSet(rule, m.asked):
	case v.fault != nil:
		v.whyNot = v.fault.Message
	default:
		v.whyNot = rule.String() + " does not match: " + words
	}
	return v
}

// mightSet guesses for a template: by whether its text has a word of the key.
func (m *Master) mightSet(rule *Rule, key string) bool {
	for written := range rule.Labels {
		if m.settings.Key(written) == key {
			return true
		}
	}
	name := key[strings.LastIndex(key, "/")+1:]
	return slices.ContainsFunc(strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune("-_.", r) }), func(word string) bool {
		return strings.Contains(rule.LabelsTemplate, word)
	})
}
