package scenario

import (
	"cmp"
	"fmt"
	"slices"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kubeverdict/kubeverdict/internal/objpath"
	"github.com/kubeverdict/kubeverdict/internal/server"
	"github.com/kubeverdict/kubeverdict/internal/stable"
)

// Cluster answers requests: our server, or a real one.
type Cluster interface {
	Do(server.Request) *server.Response
}

// Answer is what the server said.
type Answer struct {
	Allowed  bool     `json:"allowed"`
	Code     int      `json:"code"`
	Reason   string   `json:"reason"`
	Message  string   `json:"message"`
	Warnings []string `json:"warnings"`
	// DeniedBy holds the stage, then any admission plugin, then each policy that refused.
	DeniedBy []string `json:"deniedBy,omitempty"`
	// Object is the response body.
	Object any `json:"object"`
	// Unknown says why a real server may answer otherwise. The step then fails.
	Unknown      string   `json:"unknown,omitempty"`
	NotEvaluated []string `json:"notEvaluated,omitempty"`
}

// run makes the step's request and compares the answer.
func (s Step) run(cluster Cluster, masker *stable.Masker) StepResult {
	request := s.Request
	if request.Verb == server.Update {
		request.Body = server.WithCurrentVersion(cluster.Do, request)
	}
	if request.Verb == server.Create && request.Name == "" {
		masker.Generated(server.MetadataOf(request.Body).GenerateName)
	}
	response := ask(cluster, request)
	result := StepResult{Name: s.Name, Line: s.Line, Result: answerOf(response, masker), Explanation: response.Trace.Steps, response: response}
	for i := range result.Explanation {
		result.Explanation[i].Rewrite(masker.Mask)
	}
	if s.Expect.AuditAnnotations != nil {
		result.AuditAnnotations = response.Trace.AuditAnnotations
	}
	result.Failures = append(compare(s.Expect, result.Result), compareAnnotations(s.Expect.AuditAnnotations, result.AuditAnnotations)...)
	result.Passed = len(result.Failures) == 0
	return result
}

func answerOf(response *server.Response, masker *stable.Masker) Answer {
	answer := Answer{Allowed: response.Allowed(), Code: response.Code, Warnings: []string{}, DeniedBy: response.DeniedBy(), Unknown: response.Unknown}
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
	entries := objpath.Of("metadata", "managedFields").List(object)
	identity := func(entry any) string {
		fields, _ := entry.(map[string]any)
		return fmt.Sprintln(fields["operation"], fields["manager"], fields["apiVersion"], fields["subresource"])
	}
	slices.SortFunc(entries, func(a, b any) int { return cmp.Compare(identity(a), identity(b)) })
}
