package scenario

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/parallel"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/stable"
	"github.com/kubeverdict/kubeverdict/internal/state"
)

// Report is the outcome of a run.
type Report struct {
	APIVersion string       `json:"apiVersion"`
	Kind       string       `json:"kind"`
	Tests      []TestResult `json:"tests"`
	Summary    Summary      `json:"summary"`
}

// Summary counts steps.
type Summary struct {
	Passed int `json:"passed"`
	Failed int `json:"failed"`
}

// TestResult is the outcome of one test.
type TestResult struct {
	File        string       `json:"file"`
	Description string       `json:"description,omitempty"`
	Steps       []StepResult `json:"steps"`
}

// StepResult is the outcome of one step.
type StepResult struct {
	Name   string `json:"name"`
	Line   int    `json:"line"`
	Passed bool   `json:"passed"`
	// Failures says how Result differs from what was expected.
	Failures []string `json:"failures,omitempty"`
	Result   Answer   `json:"result"`
}

// Answer is what the server said.
type Answer struct {
	Allowed  bool     `json:"allowed"`
	Code     int      `json:"code"`
	Reason   string   `json:"reason"`
	Message  string   `json:"message"`
	Warnings []string `json:"warnings"`
	// Object is the response body.
	Object any `json:"object"`
	// Unknown says why a real server may answer otherwise. The step then fails.
	Unknown      string   `json:"unknown,omitempty"`
	NotEvaluated []string `json:"notEvaluated,omitempty"`
}

// Cluster answers requests: our server, or a real one.
type Cluster interface {
	Do(server.Request) *server.Response
}

// Run gives each test a fresh cluster, holding the shared state and the test's own objects.
func Run(tests []*Test, options server.Options, shared []*input.Item) (*Report, error) {
	report := &Report{APIVersion: input.OwnVersion, Kind: "TestReport", Tests: make([]TestResult, len(tests))}
	errs := make([]error, len(tests))
	parallel.Each(len(tests), func(i int) {
		var cluster *server.Server
		if cluster, errs[i] = state.NewServer(options, slices.Concat(shared, tests[i].Cluster)); errs[i] == nil {
			report.Tests[i] = tests[i].run(cluster, shared)
		}
	})
	for _, test := range report.Tests {
		for _, step := range test.Steps {
			if step.Passed {
				report.Summary.Passed++
			} else {
				report.Summary.Failed++
			}
		}
	}
	return report, errors.Join(errs...)
}

func (t *Test) run(cluster Cluster, shared []*input.Item) TestResult {
	masker := t.NewMasker(shared...)
	result := TestResult{File: t.File, Description: t.Description}
	for _, step := range t.Steps {
		result.Steps = append(result.Steps, step.Run(cluster, masker))
	}
	return result
}

// NewMasker returns a Masker that keeps the values which the test and any shared state spell out.
func (t *Test) NewMasker(shared ...*input.Item) *stable.Masker {
	texts := slices.Clone(t.texts)
	for _, item := range shared {
		texts = append(texts, item.Document.Text)
	}
	return stable.NewMasker(slices.Values(texts))
}

// Run makes the step's request and compares the answer.
func (s Step) Run(cluster Cluster, masker *stable.Masker) StepResult {
	request := s.Request
	if request.Verb == server.Update {
		request.Body = withCurrentVersion(cluster, request)
	}
	if request.Verb == server.Create && request.Name == "" {
		masker.Generated(metadataOf(request.Body).GenerateName)
	}
	answer := answerOf(ask(cluster, request), masker)
	failures := s.Expect.compare(answer)
	return StepResult{Name: s.Name, Line: s.Line, Passed: len(failures) == 0, Failures: failures, Result: answer}
}

func metadataOf(body []byte) metav1.ObjectMeta {
	var object metav1.PartialObjectMetadata
	_ = utiljson.Unmarshal(body, &object) // the server reports a body that is not an object
	return object.ObjectMeta
}

// withCurrentVersion gives an update that has no resourceVersion the stored one.
func withCurrentVersion(cluster Cluster, request server.Request) []byte {
	var object unstructured.Unstructured
	if utiljson.Unmarshal(request.Body, &object.Object) != nil || object.GetResourceVersion() != "" {
		return request.Body
	}
	current := cluster.Do(server.Request{Verb: server.Get, Target: request.Target})
	if !current.Allowed() {
		return request.Body
	}
	object.SetResourceVersion(metadataOf(current.Body).ResourceVersion)
	body, err := json.Marshal(object.Object)
	if err != nil {
		return request.Body
	}
	return body
}

func answerOf(response *server.Response, masker *stable.Masker) Answer {
	answer := Answer{Allowed: response.Allowed(), Code: response.Code, Warnings: []string{}, Unknown: response.Unknown}
	if err := utiljson.Unmarshal([]byte(masker.Mask(string(response.Body))), &answer.Object); err != nil {
		answer.Object = string(response.Body)
	}
	sortManagedFields(answer.Object)
	if response.Status != nil {
		answer.Reason, answer.Message = string(response.Status.Reason), masker.Mask(response.Status.Message)
	}
	for _, warning := range response.Warnings {
		answer.Warnings = append(answer.Warnings, masker.Mask(warning))
	}
	slices.Sort(answer.Warnings)
	for _, webhook := range response.Trace.Webhooks {
		answer.NotEvaluated = append(answer.NotEvaluated, webhook.String())
	}
	return answer
}

// sortManagedFields orders the entries by manager, where the server orders them by the second of their last write.
func sortManagedFields(object any) {
	fields, _ := object.(map[string]any)
	value, _, _ := unstructured.NestedFieldNoCopy(fields, "metadata", "managedFields")
	entries, _ := value.([]any)
	identity := func(entry any) string {
		fields, _ := entry.(map[string]any)
		return fmt.Sprintln(fields["operation"], fields["manager"], fields["apiVersion"], fields["subresource"])
	}
	slices.SortFunc(entries, func(a, b any) int { return cmp.Compare(identity(a), identity(b)) })
}
