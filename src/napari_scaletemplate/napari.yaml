name: napari-scaletemplate
display_name: Scale Template
categories: ["Annotation", "Segmentation", "Image Processing", "Measurement"]
contributions:
  commands:
    - id: napari-scaletemplate.scale_space
      title: Scale space
      python_name: napari_scaletemplate.widgets.scale_space:ScaleSpaceWidget
    - id: napari-scaletemplate.editor
      title: Template editor
      python_name: napari_scaletemplate.widgets.editor:TemplateEditorWidget
    - id: napari-scaletemplate.sampler
      title: Sampler
      python_name: napari_scaletemplate.widgets.sampler:SamplerWidget
    - id: napari-scaletemplate.study
      title: Study
      python_name: napari_scaletemplate.widgets.study:StudyWidget
    - id: napari-scaletemplate.get_reader
      title: Open an image, landmarks, a template or a model
      python_name: napari_scaletemplate.layers.readers:get_reader
    - id: napari-scaletemplate.save_landmarks
      title: Save landmarks
      python_name: napari_scaletemplate.layers.writers:save_landmarks
    - id: napari-scaletemplate.save_template
      title: Save a template
      python_name: napari_scaletemplate.layers.writers:save_template
    - id: napari-scaletemplate.save_labels
      title: Save labels with their affine
      python_name: napari_scaletemplate.layers.writers:save_labels
    - id: napari-scaletemplate.open_ventricles
      title: Open the ventricle sample
      python_name: napari_scaletemplate.layers.samples:open_ventricles
    - id: napari-scaletemplate.open_brain
      title: Open the brain sample
      python_name: napari_scaletemplate.layers.samples:open_brain
    - id: napari-scaletemplate.open_phantoms
      title: Open the 2D phantoms
      python_name: napari_scaletemplate.layers.samples:open_phantoms
    - id: napari-scaletemplate.open_phantoms_3d
      title: Open the 3D phantoms
      python_name: napari_scaletemplate.layers.samples:open_phantoms_3d
  widgets:
    - command: napari-scaletemplate.scale_space
      display_name: Scale space
    - command: napari-scaletemplate.editor
      display_name: Template editor
    - command: napari-scaletemplate.sampler
      display_name: Sampler
    - command: napari-scaletemplate.study
      display_name: Study
  sample_data:
    - command: napari-scaletemplate.open_ventricles
      key: ventricles
      display_name: Brain slices with a ventricle template
    - command: napari-scaletemplate.open_brain
      key: brain
      display_name: Brain volume (ICBM152)
    - command: napari-scaletemplate.open_phantoms
      key: phantoms
      display_name: Phantoms with landmarks and labels (2D)
    - command: napari-scaletemplate.open_phantoms_3d
      key: phantoms_3d
      display_name: Phantoms with landmarks and labels (3D)
  readers:
    - command: napari-scaletemplate.get_reader
      # Pictures, TIFF, plain CSV and folders are left to napari's reader: claiming them too would
      # make napari ask everyone which to use. The widgets' Open buttons take them.
      filename_patterns: [
        "*.model", "*.json", "*.tps", "*.nts", "*.dta", "*.txt", "*.fcsv", "*.pts", "*.xml",
        "*.roi", "*.zip", "*.tsv", "*.dlc.csv", "*.wide.csv",
        "*.nii", "*.nii.gz", "*.mgz", "*.mgh", "*.nrrd", "*.nhdr", "*.dcm", "*.dicom", "*.ima",
      ]
  writers:
    - command: napari-scaletemplate.save_landmarks
      display_name: TPS
      layer_types: ["points", "shapes?", "image?"]
      filename_extensions: [".tps"]
    - command: napari-scaletemplate.save_landmarks
      display_name: NTS
      layer_types: ["points", "shapes?", "image?"]
      filename_extensions: [".nts", ".dta"]
    - command: napari-scaletemplate.save_landmarks
      display_name: Morphologika
      layer_types: ["points", "shapes?", "image?"]
      filename_extensions: [".morphologika.txt"]
    - command: napari-scaletemplate.save_landmarks
      display_name: MorphoJ
      layer_types: ["points", "shapes?", "image?"]
      filename_extensions: [".txt"]
    - command: napari-scaletemplate.save_landmarks
      display_name: Slicer markups
      layer_types: ["points", "shapes?", "image?"]
      filename_extensions: [".mrk.json"]
    - command: napari-scaletemplate.save_landmarks
      display_name: Slicer fcsv
      layer_types: ["points", "shapes?", "image?"]
      filename_extensions: [".fcsv"]
    - command: napari-scaletemplate.save_landmarks
      display_name: ibug pts
      layer_types: ["points", "shapes?", "image?"]
      filename_extensions: [".pts"]
    - command: napari-scaletemplate.save_landmarks
      display_name: dlib XML
      layer_types: ["points", "shapes?", "image?"]
      filename_extensions: [".xml"]
    - command: napari-scaletemplate.save_landmarks
      display_name: ImageJ ROIs
      layer_types: ["points", "shapes?", "image?"]
      filename_extensions: [".zip", ".roi"]
    - command: napari-scaletemplate.save_landmarks
      display_name: COCO
      layer_types: ["points", "shapes?", "image?"]
      filename_extensions: [".json"]
    - command: napari-scaletemplate.save_landmarks
      display_name: DeepLabCut
      layer_types: ["points", "shapes?", "image?"]
      filename_extensions: [".dlc.csv"]
    - command: napari-scaletemplate.save_landmarks
      display_name: Wide CSV
      layer_types: ["points", "shapes?", "image?"]
      filename_extensions: [".wide.csv"]
    - command: napari-scaletemplate.save_landmarks
      display_name: Long CSV
      layer_types: ["points", "shapes?", "image?"]
      filename_extensions: [".csv"]
    - command: napari-scaletemplate.save_template
      display_name: Template
      layer_types: ["points"]
      filename_extensions: [".template.json"]
    - command: napari-scaletemplate.save_labels
      display_name: Labels with their affine
      layer_types: ["labels"]
      filename_extensions: [".nii.gz", ".nii", ".nrrd", ".mgz"]
