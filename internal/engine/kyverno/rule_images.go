package kyverno

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kyverno/kyverno/pkg/utils/image"

	"github.com/kubeverdict/kubeverdict/internal/engine/kyverno/expr"
	"github.com/kubeverdict/kubeverdict/internal/objpath"
)

// loadImages computes the variable `images`: by the kind and name of each container, the parts of its image's name.
func (run *ruleRun) loadImages(scope expr.Scope) (any, error) {
	template, hasPod := podTemplatePath(run.sent)
	if !hasPod {
		return nil, expr.ErrAbsent
	}
	images := map[string]any{}
	for _, list := range []string{"initContainers", "containers", "ephemeralContainers"} {
		path := template.Key("spec").Key(list)
		containers := path.List(run.sent.Object)
		byName, pointer := map[string]any{}, ""
		for _, step := range path {
			pointer += "/" + step.Key
			scope.Words[step.Key] = true
		}
		for i, item := range containers {
			container, _ := item.(map[string]any)
			written, _ := container["image"].(string)
			if strings.TrimSpace(written) == "" {
				continue
			}
			info, err := image.GetImageInfo(written, run.settings)
			if err != nil {
				return nil, fmt.Errorf("invalid image '%s' (%w)", written, err)
			}
			parts, _ := recast[map[string]any](info) // it has only strings
			parts["jsonPointer"] = fmt.Sprintf("%s/%d/image", pointer, i)
			byName[fmt.Sprint(container["name"])], images[list] = parts, byName
		}
	}
	if scope.Words["image"] = true; len(images) == 0 {
		return nil, expr.ErrAbsent
	}
	return images, nil
}

// noteImageChecks records the verifyImages rules that may be about one of the object's images. None can be evaluated offline.
func (c *call) noteImageChecks(ctx context.Context, p *rulePolicy) {
	for _, r := range p.rules {
		if len(r.VerifyImages) == 0 || c.Object == nil || !c.isMatchedBy(p, r) {
			continue
		}
		for _, check := range c.imageChecksOf(ctx, p, r) {
			enforces := cmp.Or(check.Action, p.spec.Action).enforces() || len(p.spec.Overrides) > 0 && p.enforces(&validateText{}, c.Request)
			c.CannotEvaluate(p.described, c.Enforces(enforces), r.uses("verifyImages, which needs a registry"))
		}
	}
}

// imageChecksOf returns those checks of a matching rule that may be about one of the object's images.
func (c *call) imageChecksOf(ctx context.Context, p *rulePolicy, r *rule) []imageCheck {
	applies := c.runRule(ctx, p, r, func(*ruleRun, context.Context, expr.Scope) ruleResult { return ruleResult{status: passed} })
	if applies.status == skipped && applies.undecided == nil && applies.lookups.unseen == "" {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.VerifyImages), func(check imageCheck) bool { return len(r.ImageExtractors) == 0 && !c.hasImageFor(check) })
}

// whoMayPinImages returns a policy that would add a digest to one of the object's images before any validation, or nil.
func (c *call) whoMayPinImages(ctx context.Context) *rulePolicy {
	pins := func(check imageCheck) bool { return orTrue(check.MutateDigest) }
	for _, p := range c.rulePolicies {
		for _, r := range p.rules {
			if slices.ContainsFunc(r.VerifyImages, pins) && c.Object != nil && r.matches(c.candidate()) && p.takes(ctx, c.Request) &&
				slices.ContainsFunc(c.imageChecksOf(ctx, p, r), pins) {
				return p
			}
		}
	}
	return nil
}

// hasImageFor errs towards yes: it compares only as much of each reference as is plainly the start of a repository's name.
func (c *call) hasImageFor(check imageCheck) bool {
	references := check.References
	if check.Image != "" {
		references = append(slices.Clip(references), check.Image)
	}
	found := false
	objpath.Walk(c.Object.Object, func(path objpath.Path, value any) bool {
		written, isText := value.(string)
		if !isText || path[len(path)-1].Key != "image" {
			return true
		}
		registry := c.settings.GetDefaultRegistry()
		names := []string{written, registry + "/" + written, registry + "/library/" + written}
		for _, reference := range references {
			start := reference[:strings.IndexAny(reference+"*", "*?:@{")]
			found = found || slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, start) })
		}
		return true
	})
	return found
}
