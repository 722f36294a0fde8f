site_name: bettifit
site_description: Find which agent-based model explains your cells.
use_directory_urls: false  # so that the site also opens from disk

strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from another site
extra_css: [site.css]
markdown_extensions:
  - toc: {permalink: "#"}

nav:
  - Home: index.md
  - Installing: install.md
  - Tutorials:
      - Which model?: tutorials/fit.md
      - Which phase?: tutorials/phases.md
      - The shape of necrosis: tutorials/necrosis.md
      - Which value?: tutorials/calibrate.md
  - Studies:
      - measure.md
      - fit.md
      - migration.md
      - end-points.md
      - verdicts.md
      - mechanisms.md
      - cell-types.md
      - wounds.md
      - conditions.md
      - plates.md
      - phases.md
      - necrosis.md
      - survival.md
      - calibrate.md
      - output.md
      - export.md
  - Your files:
      - tracks.md
      - formats.md
      - masks.md
      - vessels.md
  - Models:
      - Built-in models: models.md
      - tumour.md
      - own-models.md
      - posterior.md
  - Running at scale:
      - bank.md
      - clusters.md
      - arrays.md
      - machines.md
  - Methods:
      - references.md
      - methods.md
      - migration-method.md
      - measure-methods.md
      - calibration-method.md
      - topology.md
      - distances.md
      - interior.md
  - Reference:
      - settings.md
      - api.md
      - limits.md
      - benchmarks.md
      - fibroblasts.md
      - architecture.md
