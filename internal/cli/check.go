package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubeverdict/kubeverdict/internal/check"
	"github.com/kubeverdict/kubeverdict/internal/confine"
	"github.com/kubeverdict/kubeverdict/internal/deployment"
	"github.com/kubeverdict/kubeverdict/internal/engine"
	"github.com/kubeverdict/kubeverdict/internal/finding"
	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/report"
	"github.com/kubeverdict/kubeverdict/internal/server/trace"
	"github.com/kubeverdict/kubeverdict/internal/workspace"
	"github.com/kubeverdict/kubeverdict/internal/workspace/helm"
)

type checkCommand struct {
	offline  offlineFlags
	identity identityFlags
	source   sourceFlags
	schemas  schemasFlag
	options  check.Options

	clientSide *choice[bool]
	validation *choice[string]

	explain        bool
	baseline       string
	updateBaseline bool
	failOn         *choice[finding.Severity]
	output         *choice[func(io.Writer, *check.Report) error]
}

func newCheckCommand() *cobra.Command {
	c := &checkCommand{}
	cmd := &cobra.Command{
		Use:   "check PATH...",
		Short: "What will the cluster do with these manifests?",
		Long: "Applies manifests, kustomizations and Helm charts to a cluster in memory, and reports the\n" +
			"API server's verdict on each object and on the Pods of each workload.",
		Example: "  kubeverdict check .\n  kubeverdict check . --base git:origin/main -o github\n  helm template ./chart | kubeverdict check -",
		RunE:    c.run,
	}
	c.offline.register(cmd)
	c.identity.register(cmd)
	c.source.register(cmd)
	c.schemas.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&c.source.base, "base", "", "the earlier manifests, to judge changes as updates: a `PATH`, or git:REF")
	flags.StringVarP(&c.options.Kubectl.Namespace, "namespace", "n", "", "the `NAMESPACE` of objects that name none (default \"default\")")
	flags.StringVar(&c.options.Kubectl.FieldManager, "field-manager", "", "the `NAME` that owns the applied fields (default: as kubectl)")
	flags.BoolVar(&c.options.Kubectl.ForceConflicts, "force-conflicts", false, "take over fields that other managers own")
	flags.StringVar(&c.options.Subresource, "subresource", "", "apply to the subresource of this `NAME`, such as status")
	c.clientSide = newChoice(cmd, "apply", "", "server", "the kind of kubectl apply; a lenient --validate implies client", map[string]bool{"server": false, "client": true})
	c.validation = newChoice(cmd, "validate", "", "strict", "what the client does about unknown fields", map[string]string{
		"strict": metav1.FieldValidationStrict, "warn": metav1.FieldValidationWarn, "ignore": metav1.FieldValidationIgnore,
	})
	flags.BoolVar(&c.explain, "explain", false, explainUsage)
	flags.StringVar(&c.baseline, "baseline", "", "a `FILE` of known problems, which do not fail the check")
	flags.BoolVar(&c.updateBaseline, "update-baseline", false, "write the present problems to the baseline")
	c.failOn = newFailOn(cmd)
	c.output = newChoice(cmd, "output", "o", "text", "the format of the report", map[string]func(io.Writer, *check.Report) error{
		"text": writeText, "json": report.JSON[*check.Report], "yaml": report.YAML,
		"sarif": report.SARIF, "junit": report.JUnit, "github": report.GitHub, "markdown": report.Markdown,
	})
	return cmd
}

func writeText(w io.Writer, outcome *check.Report) error {
	return report.Text{Colour: wantsColour(w)}.Write(w, outcome)
}

func (c *checkCommand) run(cmd *cobra.Command, args []string) error {
	setup, err := c.offline.load(cmd, args)
	if err != nil {
		return err
	}
	if c.updateBaseline && cmp.Or(c.baseline, setup.config.Baseline) == "" {
		return errors.New("--update-baseline needs --baseline FILE")
	}
	outcome, err := c.check(cmd, setup)
	if err != nil {
		return err
	}
	outcome.FailOn = c.failOn.value()
	for _, skipped := range outcome.Skipped {
		if skipped.Reason == input.SkipLoop {
			fmt.Fprintln(cmd.ErrOrStderr(), report.Printable("kubeverdict: skipped "+skipped.File+": "+skipped.Reason))
		}
	}
	if len(outcome.Results)+len(outcome.Changes) == 0 && !outcome.Fails() {
		return errors.New("no Kubernetes object found" + report.WhySkipped(outcome.Skipped))
	}
	if err := c.suppress(outcome, setup); err != nil {
		return err
	}

	if err := c.output.value()(cmd.OutOrStdout(), outcome); err != nil {
		return err
	}
	if c.options.KeepStored { // the objects alone would not say what is missing from them
		if err := writeText(cmd.ErrOrStderr(), outcome); err != nil {
			return err
		}
	}
	return endOf(outcome)
}

// endOf gives the error that sets the exit code, once the report is written.
func endOf(outcome *check.Report) error {
	incomplete := outcome.Incomplete()
	switch {
	case slices.ContainsFunc(incomplete, func(entry check.Entry) bool { return entry.Doubt == finding.OurFault }):
		return errOurFault
	case len(incomplete) > 0:
		return fmt.Errorf("not everything was checked: %w", &incomplete[0].Finding)
	case outcome.Fails():
		return errFailed
	}
	return nil
}

func (c *checkCommand) check(cmd *cobra.Command, setup *offlineSetup) (*check.Report, error) {
	progress := newProgress(cmd.ErrOrStderr())
	defer progress.clear()

	options := &c.options
	options.Cluster, options.State, options.StateOf, options.Controllers = setup.cluster, setup.state, setup.stateOf, setup.config.Settings
	options.Skip, options.Severities = setup.config.SkipObject, setup.config.Severities()
	options.KeepStored, options.Progress = c.output.name == "yaml", progress.of("objects judged")
	if c.explain {
		options.Trace = trace.Explanation
	}
	// Server-side apply refuses an unknown field whatever the client asks for.
	options.Kubectl.FieldValidation = c.validation.value()
	clientSide := c.clientSide.value() || !cmd.Flags().Changed("apply") && c.validation.name != "strict"
	if clientSide {
		options.Kubectl.Method = deployment.ClientSide
	}
	if clientSide && (options.Kubectl.ForceConflicts || options.Subresource != "") {
		return nil, errors.New("--force-conflicts and --subresource need --apply server")
	}
	var err error
	if options.User, err = c.identity.identity(); err != nil {
		return nil, err
	}
	schemas, err := c.schemas.catalog(setup)
	if err != nil {
		return nil, err
	}
	options.Suppliers, options.Unlisted = append(options.Suppliers, workspace.Definition, schemas.Definition), schemas.Lacks
	checker, err := check.New(*options)
	if err != nil {
		return nil, err
	}
	reading := setup.readOptions(cmd, checker)
	reading.Namespace, reading.Progress = options.Kubectl.Namespace, progress.of("builds rendered")
	current, base, err := c.source.read(setup.paths, reading)
	if err == nil {
		err = setup.addNamedDefinitions(current)
	}
	if err != nil {
		return nil, err
	}
	schemas.Deployments = current.Deployments
	if setup.only != "" {
		if err := onlyCluster(setup.only, current, base); err != nil {
			return nil, err
		}
	}
	if platform := platformOf(itemsOf(current)); platform != "" && cmp.Or(setup.platform, platformOf(setup.state)) == "" {
		options.Cluster.Engines = engine.For(platform, true)
		if checker, err = check.New(*options); err != nil {
			return nil, err
		}
	}
	outcome := checker.Run(current, base)
	for _, problem := range schemas.Problems() {
		fmt.Fprintln(cmd.ErrOrStderr(), report.Printable("kubeverdict: "+problem.Error()))
	}
	return outcome, nil
}

// readOptions says how to read the paths for a checker.
func (s *offlineSetup) readOptions(cmd *cobra.Command, checker *check.Checker) workspace.Options {
	return workspace.Options{
		Files: confine.New(s.confine, s.paths...), Stdin: cmd.InOrStdin(), Skip: s.skipFile, Variables: s.config.Vars,
		State: s.stateIn, Pulled: s.pulled.store,
		Cluster: func() helm.Cluster { return clusterForCharts(checker.APIVersions(), s.state) },
	}
}
