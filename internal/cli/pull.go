package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/live/pull"
	"github.com/kubeverdict/kubeverdict/internal/lock"
	"github.com/kubeverdict/kubeverdict/internal/project"
	"github.com/kubeverdict/kubeverdict/internal/report"
	"github.com/kubeverdict/kubeverdict/internal/secret"
)

type pullCommand struct {
	project projectFlags
	options pull.Options

	frozen, update bool
	mirrors, hosts []string
}

func newPullCommand() *cobra.Command {
	c := &pullCommand{}
	cmd := &cobra.Command{
		Use:   "pull PATH...",
		Short: "Download the charts, bases and schemas that a repository refers to",
		Long: "Fetches remote charts, Git sources and kustomize bases, and a schema for each kind that has no CRD.\n" +
			"They go into a cache, and " + lock.FileName + " names their digests. The other commands read only those two.",
		Example: "  kubeverdict pull .\n  kubeverdict pull . --frozen --allow-host charts.example.com",
		RunE:    c.run,
	}
	c.project.register(cmd)
	c.project.registerBuilds(cmd)
	c.project.registerSchemas(cmd)
	flags := cmd.Flags()
	flags.StringVar(&c.project.Base, "base", "", "also fetch for the earlier manifests: a `PATH`, or git:REF")
	flags.BoolVar(&c.frozen, "frozen", false, "fetch just what the lock names, and do not change it")
	flags.BoolVar(&c.update, "update", false, "resolve version ranges, branches and schemas again")
	flags.StringVar(&c.options.Catalog, "catalog", "", "the `URL` of the schemas; empty for none (default: the public datreeio/CRDs-catalog)")
	flags.StringArrayVar(&c.mirrors, "mirror", nil, "`FROM=TO`: fetch the URLs that begin with FROM from TO")
	flags.StringArrayVar(&c.hosts, "allow-host", nil, "a `HOST` that may be asked, or *.DOMAIN (default: any)")
	flags.DurationVar(&c.options.Timeout, "timeout", pull.DefaultTimeout, "the time that one source may take")
	cmd.MarkFlagsMutuallyExclusive("frozen", "update")
	return cmd
}

func (c *pullCommand) run(cmd *cobra.Command, args []string) error {
	if slices.Contains(slices.Concat(args, c.project.filenames, c.project.State, c.project.Values), input.Stdin) {
		return errors.New("pull reads its input several times, so it cannot take standard input")
	}
	stderr := cmd.ErrOrStderr()
	cmd.SetErr(io.Discard) // Each reading would note what has not been pulled yet.
	p, err := c.project.open(cmd, args)
	if err != nil {
		return err
	}
	defer p.Close()
	if c.frozen && !p.Lock.Exists {
		return fmt.Errorf("there is no %s; run pull without --frozen to write it", p.Lock.Path)
	}
	if err := c.complete(cmd, p); err != nil {
		return err
	}
	ctx, stop := untilSignal(cmd.Context())
	defer stop()
	defer c.options.Cache.BeginWriting()()

	progress := newProgress(stderr)
	c.options.Progress = progress.of("sources fetched")
	sources := p.Sources()
	result, err := c.pull(ctx, p, sources)
	progress.clear()
	if ctx.Err() != nil {
		return errors.New("interrupted; the lock is as it was")
	}
	if err != nil {
		return err
	}

	outcome := report.Pulled{File: p.Lock.Path, Before: p.Lock.Entries, After: result.Lock, Fetched: result.Fetched, Failures: result.Failures}
	if !c.frozen {
		unread := sources.FirstUnread()
		if outcome.After, err = p.WriteLock(result.Lock, unread == nil && len(result.Failures) == 0); err != nil {
			return err
		}
		if unread != nil {
			outcome.Kept, outcome.Unread = len(outcome.After)-len(result.Lock), unread.File
		}
	}
	if err := outcome.Write(cmd.OutOrStdout(), stderr); err != nil || len(result.Failures) == 0 {
		return err
	}
	return errors.New("not everything was pulled")
}

func (c *pullCommand) complete(cmd *cobra.Command, p *project.Project) (err error) {
	if c.options.Timeout <= 0 {
		return errors.New("--timeout must be above zero")
	}
	if c.options.Mirrors, err = pull.ParseMirrors(c.mirrors); err != nil {
		return err
	}
	chosen := []string{c.options.Catalog} // The configuration's may be a stranger's choice.
	for _, mirror := range c.options.Mirrors {
		chosen = append(chosen, mirror.To)
	}
	if !cmd.Flags().Changed("catalog") {
		c.options.Catalog = cmp.Or(p.Config.Catalog, pull.DefaultCatalog)
	}
	c.options.Cache = lock.DefaultCache()
	c.options.Hosts, err = pull.ParseHosts(c.hosts, chosen...)
	return err
}

var errNamedBySecret = errors.New("a Secret's value is part of its name, and the lock must not hold that; give a token as the address's password, or as Helm's or git's credential")

// pull fetches what the base's lock names, and then what the repository needs.
func (c *pullCommand) pull(ctx context.Context, p *project.Project, sources *project.Sources) (result pull.Result, err error) {
	puller := pull.New(c.options)
	ofBase, err := p.LockOfBase(ctx)
	if err != nil {
		return result, err
	}
	forBase, err := puller.Restore(ctx, ofBase)
	switch {
	case err != nil:
	case c.frozen:
		var unlocked []lock.Source
		if result, err = puller.Restore(ctx, p.Lock.Entries); err == nil {
			unlocked, err = sources.Unlocked(ctx)
		}
		for _, source := range unlocked {
			result.Failures = append(result.Failures, lock.Failure{Source: source.Key(), Err: errors.New("the lock does not name it; run pull without --frozen, and commit the lock")})
		}
	default:
		result, err = puller.Resolve(ctx, sources, p.Lock.Entries, c.update)
	}
	for _, source := range sources.Withheld {
		source.URL, source.Name, source.Version = secret.Show(source.URL), secret.Show(source.Name), secret.Show(source.Version)
		result.Failures = append(result.Failures, lock.Failure{Source: source, Err: errNamedBySecret})
	}
	result.Fetched, result.Failures = slices.Concat(forBase.Fetched, result.Fetched), slices.Concat(forBase.Failures, result.Failures)
	return result, err
}
